// Follows one ticket until it ends: over a socket while there is one, and by polling otherwise.

import { backoffMs, disownsTicket, isLive } from "./api.js";

const ANSWER_TIMEOUT_MS = 10_000;
const PING_AFTER_SILENCE_MS = 45_000;
const RESTART_SPREAD_MS = 30_000;
// Some networks never let a socket through. Polling serves those visitors, so try seldom.
const LONGEST_SOCKET_RETRY_MS = 120_000;
const STEADY_AFTER_MS = 10_000;
const DEFAULT_POLL_SECONDS = 15;
const RESTART_CODES = [1012, 1013];
const REFUSAL_CODES = [4401, 4404];

export class Follower {
  #ticket;
  #source;
  #socket = null;
  #liveSinceMs = null;
  #socketFailures = 0;
  #pollFailures = 0;
  #polling = false;
  #stopped = false;
  #timers = {};

  /**
   * `source` has `WebSocket`, `socketUrl`, `token`, `read()`, and the callbacks `onTicket`,
   * `onConnection` and `onLost`.
   */
  constructor(ticket, source) {
    this.#ticket = ticket;
    this.#source = source;
  }

  start() {
    this.#pollIn(this.#pollIntervalMs());
    this.#connect();
    this.#source.onConnection("polling");
  }

  /** Checks at once, for when the device slept or changed networks and the socket may be dead. */
  wake() {
    if (this.#stopped) return;
    if (this.#liveSinceMs !== null) this.#ping();
    else if (!this.#socket) this.#connect();
    this.#poll();
  }

  stop() {
    if (this.#stopped) return;
    this.#stopped = true;
    this.#discardSocket();
    Object.values(this.#timers).forEach(clearTimeout);
    this.#source.onConnection("stopped");
  }

  #after(name, ms, action) {
    clearTimeout(this.#timers[name]);
    if (!this.#stopped) this.#timers[name] = setTimeout(action, ms);
  }

  #update(ticket) {
    if (this.#stopped) return;
    this.#ticket = ticket;
    if (!isLive(ticket)) this.stop();
    this.#source.onTicket(ticket);
  }

  #connect() {
    const { WebSocket, socketUrl, token } = this.#source;
    if (!WebSocket) return;
    let socket;
    try {
      socket = this.#socket = new WebSocket(socketUrl);
    } catch {
      return this.#socketFailed();
    }
    // In a message rather than the address, which proxies log.
    socket.onopen = () => socket.send(JSON.stringify({ type: "auth", token }));
    socket.onmessage = (event) => this.#receive(JSON.parse(event.data));
    socket.onclose = (event) => this.#socketFailed(event.code);
    // Node's own socket reports a failed handshake with no `close` after it.
    socket.onerror = () => this.#socketFailed();
    this.#after("socket", ANSWER_TIMEOUT_MS, () => this.#socketFailed());
  }

  #receive({ type, ...fields }) {
    this.#after("socket", PING_AFTER_SILENCE_MS, () => this.#ping());
    if (this.#liveSinceMs === null) {
      this.#liveSinceMs = Date.now();
      this.#pollFailures = 0;
      clearTimeout(this.#timers.poll);
      this.#source.onConnection("live");
    }
    if (type === "position_changed") this.#update({ ...this.#ticket, ...fields });
    else if (fields.id === this.#ticket.id && fields.status) this.#update(fields);
  }

  #ping() {
    this.#socket.send(JSON.stringify({ type: "ping" }));
    this.#after("socket", ANSWER_TIMEOUT_MS, () => this.#socketFailed());
  }

  #socketFailed(code) {
    const liveSinceMs = this.#liveSinceMs;
    this.#discardSocket();
    if (liveSinceMs !== null && Date.now() - liveSinceMs > STEADY_AFTER_MS) {
      this.#socketFailures = 0;
    }
    const delayMs = RESTART_CODES.includes(code)
      ? Math.random() * RESTART_SPREAD_MS
      : backoffMs(this.#socketFailures++, null, LONGEST_SOCKET_RETRY_MS);
    this.#after("socket", delayMs, () => this.#connect());
    if (liveSinceMs !== null) {
      this.#pollIn(Math.random() * this.#pollIntervalMs());
      this.#source.onConnection("polling");
    }
    // A token is given up only when a request confirms what the socket said.
    if (REFUSAL_CODES.includes(code)) this.#pollIn(0);
  }

  #discardSocket() {
    const socket = this.#socket;
    this.#socket = this.#liveSinceMs = null;
    if (!socket) return;
    socket.onopen = socket.onmessage = socket.onclose = socket.onerror = () => {};
    socket.close();
  }

  #pollIntervalMs() {
    return (this.#ticket.pollAfterSeconds ?? DEFAULT_POLL_SECONDS) * 1000;
  }

  #pollIn(ms) {
    this.#after("poll", ms, () => this.#poll());
  }

  async #poll() {
    if (this.#polling || this.#liveSinceMs !== null) return;
    this.#polling = true;
    const { ticket, error } = await this.#source.read().then(
      (ticket) => ({ ticket }),
      (error) => ({ error }),
    );
    this.#polling = false;
    // A socket that came up meanwhile knows better than this reply.
    if (this.#stopped || this.#liveSinceMs !== null) return;
    if (ticket) {
      this.#pollFailures = 0;
      this.#source.onConnection("polling");
      this.#update(ticket);
      this.#pollIn(this.#pollIntervalMs() * (1 + 0.2 * Math.random()));
    } else if (disownsTicket(error)) {
      this.stop();
      this.#source.onLost(error);
    } else {
      this.#pollIn(backoffMs(this.#pollFailures++, error));
      this.#source.onConnection("reconnecting");
    }
  }
}
