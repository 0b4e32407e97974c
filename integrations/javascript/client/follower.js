// Follows one ticket until it ends: over a socket while there is one, and by polling otherwise.

import { backoffMs, disownsTicket, isLive } from "./api.js";

const ANSWER_TIMEOUT_MS = 10000;
const ANSWER_ON_WAKING_MS = 500;
const PING_AFTER_SILENCE_MS = 45000;
const RESTART_SPREAD_MS = 30000;
// Some networks never let a socket through. Polling serves those visitors, so try seldom.
const LONGEST_SOCKET_RETRY_MS = 120000;
const STEADY_AFTER_MS = 10000;
const DEFAULT_POLL_SECONDS = 15;
const RESTART_CODES = [1012, 1013];
const REFUSAL_CODES = [4401, 4404];

export class Follower {
  /**
   * `source` has `WebSocket`, `socketUrl`, `token`, `read()`, and the callbacks `onTicket`,
   * `onConnection` and `onLost`.
   */
  constructor(ticket, source) {
    this._ticket = ticket;
    this._source = source;
    this._socket = null;
    this._liveSinceMs = null;
    this._socketFailures = 0;
    this._pollFailures = 0;
    this._reading = null;
    this._stopped = false;
    this._timers = {};
  }

  start() {
    this._pollIn(this._pollIntervalMs());
    this._connect();
    this._source.onConnection("polling");
  }

  /** Checks at once, for when the device slept or changed networks and the socket may be dead. */
  wake() {
    if (this._stopped) return;
    if (this._liveSinceMs !== null) {
      this._ping();
      // A socket that answers saves the request.
      this._pollIn(ANSWER_ON_WAKING_MS);
    } else {
      if (!this._socket) this._connect();
      this._poll();
    }
  }

  stop() {
    if (this._stopped) return;
    this._stopped = true;
    this._discardSocket();
    Object.values(this._timers).forEach(clearTimeout);
    this._source.onConnection("stopped");
  }

  _after(name, ms, action) {
    clearTimeout(this._timers[name]);
    if (!this._stopped) this._timers[name] = setTimeout(action, ms);
  }

  _update(ticket) {
    if (this._stopped) return;
    this._ticket = ticket;
    if (!isLive(ticket)) this.stop();
    this._source.onTicket(ticket);
  }

  _connect() {
    const { WebSocket, socketUrl, token } = this._source;
    if (!WebSocket) return;
    let socket;
    try {
      socket = this._socket = new WebSocket(socketUrl);
    } catch {
      return this._socketFailed();
    }
    // In a message rather than the address, which proxies log.
    socket.onopen = () => socket.send(JSON.stringify({ type: "auth", token }));
    socket.onmessage = (event) => this._receive(JSON.parse(event.data));
    socket.onclose = (event) => this._socketFailed(event.code);
    // Node's own socket reports a failed handshake with no `close` after it.
    socket.onerror = () => this._socketFailed();
    this._after("socket", ANSWER_TIMEOUT_MS, () => this._socketFailed());
  }

  _receive({ type, ...fields }) {
    this._after("socket", PING_AFTER_SILENCE_MS, () => this._ping());
    clearTimeout(this._timers.poll);
    this._reading = null;
    if (this._liveSinceMs === null) {
      this._liveSinceMs = Date.now();
      this._pollFailures = 0;
      this._source.onConnection("live");
    }
    if (type === "position_changed") this._update({ ...this._ticket, ...fields });
    else if (fields.id === this._ticket.id && fields.status) this._update(fields);
  }

  _ping() {
    this._socket.send(JSON.stringify({ type: "ping" }));
    this._after("socket", ANSWER_TIMEOUT_MS, () => this._socketFailed());
  }

  _socketFailed(code) {
    const liveSinceMs = this._liveSinceMs;
    this._discardSocket();
    if (liveSinceMs !== null && Date.now() - liveSinceMs > STEADY_AFTER_MS) {
      this._socketFailures = 0;
    }
    const delayMs = RESTART_CODES.includes(code)
      ? Math.random() * RESTART_SPREAD_MS
      : backoffMs(this._socketFailures++, null, LONGEST_SOCKET_RETRY_MS);
    this._after("socket", delayMs, () => this._connect());
    if (liveSinceMs !== null) {
      this._pollIn(Math.random() * this._pollIntervalMs());
      this._source.onConnection("polling");
    }
    // A token is given up only when a request confirms what the socket said.
    if (REFUSAL_CODES.includes(code)) this._pollIn(0);
  }

  _discardSocket() {
    const socket = this._socket;
    this._socket = this._liveSinceMs = null;
    if (!socket) return;
    socket.onopen = socket.onmessage = socket.onclose = socket.onerror = () => {};
    socket.close();
  }

  _pollIntervalMs() {
    return (this._ticket.pollAfterSeconds ?? DEFAULT_POLL_SECONDS) * 1000;
  }

  _pollIn(ms) {
    this._after("poll", ms, () => this._poll());
  }

  async _poll() {
    clearTimeout(this._timers.poll);
    const reading = (this._reading = this._source.read());
    const { ticket, error } = await reading.then(
      (ticket) => ({ ticket }),
      (error) => ({ error }),
    );
    // A later read, or a socket that has spoken meanwhile, knows better than this reply.
    if (this._stopped || this._reading !== reading) return;
    // A socket that was slower than a whole request did not outlive the sleep.
    if (this._liveSinceMs !== null) this._socketFailed();
    if (ticket) {
      this._pollFailures = 0;
      this._source.onConnection("polling");
      this._update(ticket);
      this._pollIn(this._pollIntervalMs() * (1 + 0.2 * Math.random()));
    } else if (disownsTicket(error)) {
      this.stop();
      this._source.onLost(error);
    } else {
      this._pollIn(backoffMs(this._pollFailures++, error));
      this._source.onConnection("reconnecting");
    }
  }
}
