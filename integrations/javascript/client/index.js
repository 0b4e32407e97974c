// One visitor in one queue. index.d.ts describes the interface.

import { WaitingRoomError, backoffMs, disownsTicket, isLive, request, sleep } from "./api.js";
import { Follower } from "./follower.js";
import { Saved } from "./saved.js";

export { WaitingRoomError, isLive };

const CHALLENGE_REFUSALS = ["challenge_required", "invalid_challenge"];
const MOST_CHALLENGES_PER_JOIN = 3;
const WAKING_EVENTS = ["visibilitychange", "pageshow", "online", "offline"];

export class WaitingRoom {
  ticket = null;
  connection = "stopped";

  #options;
  #queuePath;
  #saved;
  #token = null;
  #follower = null;
  #joining = null;
  #running = new AbortController();
  #listeners = { ticket: new Set(), connection: new Set(), retry: new Set(), lost: new Set() };

  constructor(options) {
    const { storage, storageKey } = options;
    // Pasted, or read from a file, they often come with a space or a line break.
    const [baseUrl, queueId, publishableKey] = ["baseUrl", "queueId", "publishableKey"].map((name) =>
      String(options[name] ?? "").trim(),
    );
    if (!/^https?:\/\//i.test(baseUrl)) {
      throw new TypeError("baseUrl must start with https:// or http://");
    }
    if (!queueId) throw new TypeError("queueId is required");
    if (publishableKey.startsWith("wr_sk_")) {
      throw new TypeError("publishableKey is an API key, which must stay on your server");
    }
    if (/[^!-~]/.test(publishableKey)) {
      // `fetch` would refuse the header, which looks like a network failure and is retried.
      throw new TypeError("publishableKey has a character that no key has");
    }
    this.#options = {
      baseUrl: baseUrl.replace(/\/+$/, ""),
      queueId,
      publishableKey,
      retryForSeconds: options.retryForSeconds ?? 60,
      fetch: options.fetch ?? globalThis.fetch,
      WebSocket: options.WebSocket === undefined ? globalThis.WebSocket : options.WebSocket,
    };
    this.#queuePath = `/queues/${encodeURIComponent(queueId)}`;
    this.#saved = new Saved(storage, storageKey ?? `waiting-room:${queueId}`);
  }

  on(event, listener) {
    const listeners = this.#listeners[event];
    if (!listeners) {
      throw new TypeError(`"${event}" is not one of ${Object.keys(this.#listeners).join(", ")}`);
    }
    listeners.add(listener);
    return () => void listeners.delete(listener);
  }

  status() {
    return this.#call("GET", `${this.#queuePath}/status`);
  }

  join(details = {}) {
    if (!this.#joining) {
      const { signal } = this.#running;
      const joining = this.#saved
        .oneTabAtATime(() => this.#join(details, signal), signal)
        .finally(() => {
          if (this.#joining === joining) this.#joining = null;
        });
      this.#joining = joining;
    }
    return this.#joining;
  }

  async resume() {
    const { signal } = this.#running;
    const held = await this.#readSaved(signal);
    return held && this.#follow(held.ticket, held.token, signal);
  }

  async adopt({ ticketId, ticketToken }) {
    if (!/^[\w-]+$/.test(ticketId ?? "") || !/^[!-~]+$/.test(ticketToken ?? "")) {
      const message = "ticketId or ticketToken is missing or malformed.";
      throw new WaitingRoomError("invalid_credentials", message);
    }
    const { signal } = this.#running;
    const ticket = await this.#call("GET", ticketPath(ticketId), { token: ticketToken, signal });
    if (ticket.queueId !== this.#options.queueId) {
      throw new WaitingRoomError("wrong_queue", "The ticket belongs to another queue.");
    }
    if (!isLive(ticket)) {
      // An old link, opened again, must not cost the visitor the place they have now.
      const held = await this.#readSaved(signal);
      if (isLive(held?.ticket)) return this.#follow(held.ticket, held.token, signal);
    }
    await this.#saved.write({ ticketId, ticketToken });
    return this.#follow(ticket, ticketToken, signal);
  }

  async leave() {
    await this.#callTicket("DELETE", "");
    const ticket = await this.#callTicket("GET", "");
    if (isLive(this.ticket)) this.#follow(ticket, this.#token, this.#running.signal);
  }

  async returnUrl(returnTo) {
    return (await this.#callTicket("POST", "/codes", { returnTo })).url;
  }

  async addDevice({ installationId, ...device }) {
    await this.#callTicket("PUT", devicePath(installationId), device);
  }

  async removeDevice(installationId) {
    await this.#callTicket("DELETE", devicePath(installationId));
  }

  // An arrow, so that it can be handed to an event source as it is.
  wake = () => this.#follower?.wake();

  stop() {
    this.#running.abort();
    this.#running = new AbortController();
    this.#joining = null;
    this.#follower?.stop();
  }

  async #join({ identityToken, device, metadata }, signal) {
    // First of all, so that a tab which finishes joining meanwhile has used this same key.
    const headers = { "Idempotency-Key": await this.#saved.joinKey() };
    const held = await this.#readSaved(signal);
    // With an identity the service finds the place: the saved one may be another user's.
    if (isLive(held?.ticket) && !identityToken) {
      this.#follow(held.ticket, held.token, signal);
      if (device) await this.addDevice(device);
      return this.ticket;
    }
    const body = { identityToken, device, metadata };
    const { ticketToken, ...ticket } = await this.#post(body, headers, signal);
    await this.#saved.write({ ticketId: ticket.id, ticketToken });
    return this.#follow(ticket, ticketToken, signal);
  }

  async #post(body, headers, signal) {
    const token = this.#options.publishableKey;
    for (let solved = 0; ; solved++) {
      try {
        const path = `${this.#queuePath}/tickets`;
        return await this.#call("POST", path, { token, body, headers, signal });
      } catch (error) {
        if (!CHALLENGE_REFUSALS.includes(error.code)) throw error;
        if (solved === MOST_CHALLENGES_PER_JOIN) throw error;
      }
      const [{ solve }, challenge] = await Promise.all([
        import("./solver.js"),
        this.#call("GET", `${this.#queuePath}/challenge`, { signal }),
      ]);
      body = { ...body, challenge: await solve(challenge, { signal }) };
    }
  }

  async #readSaved(signal) {
    const { ticketId, ticketToken: token } = await this.#saved.read();
    if (!ticketId) return null;
    try {
      return { ticket: await this.#call("GET", ticketPath(ticketId), { token, signal }), token };
    } catch (error) {
      if (!disownsTicket(error)) throw error;
      await this.#saved.forget(ticketId);
      return null;
    }
  }

  #follow(ticket, token, signal) {
    if (signal.aborted) return ticket;
    const { baseUrl, fetch, WebSocket } = this.#options;
    const url = baseUrl + ticketPath(ticket.id);
    this.#follower?.stop();
    this.#token = token;
    this.ticket = ticket;
    if (isLive(ticket)) {
      this.#follower = new Follower(ticket, {
        WebSocket,
        socketUrl: `${url.replace(/^http/i, "ws")}/ws`,
        token,
        read: () => request(fetch, "GET", url, { token, signal }),
        onTicket: (news) => this.#emit("ticket", (this.ticket = news)),
        onConnection: (state) => this.#connectionIs(state),
        onLost: async (error) => {
          this.ticket = this.#token = null;
          await this.#saved.forget(ticket.id);
          this.#emit("lost", error);
        },
      });
      this.#follower.start();
    }
    this.#emit("ticket", ticket);
    return ticket;
  }

  #connectionIs(state) {
    if (state === this.connection) return;
    this.connection = state;
    const change = state === "stopped" ? "removeEventListener" : "addEventListener";
    for (const event of WAKING_EVENTS) globalThis[change]?.(event, this.wake);
    this.#emit("connection", state);
  }

  #emit(event, value) {
    // Each in a task of its own, so that a listener which throws cannot derail the client.
    for (const listener of this.#listeners[event]) queueMicrotask(() => listener(value));
  }

  async #callTicket(method, path, body) {
    if (!this.ticket) throw new WaitingRoomError("no_ticket", "Call join, resume or adopt first.");
    return this.#call(method, ticketPath(this.ticket.id) + path, { token: this.#token, body });
  }

  async #call(method, path, { signal = this.#running.signal, ...message } = {}) {
    const { baseUrl, fetch, retryForSeconds } = this.#options;
    const deadlineMs = Date.now() + retryForSeconds * 1000;
    for (let failures = 0; ; failures++) {
      try {
        return await request(fetch, method, baseUrl + path, { ...message, signal });
      } catch (error) {
        const delayMs = backoffMs(failures, error);
        if (!error.transient || Date.now() + delayMs > deadlineMs) throw error;
        this.#emit("retry", error);
        await sleep(delayMs, signal);
      }
    }
  }
}

const ticketPath = (ticketId) => `/tickets/${encodeURIComponent(ticketId)}`;

function devicePath(installationId) {
  if (!installationId) throw new TypeError("installationId is required");
  return `/devices/${encodeURIComponent(installationId)}`;
}
