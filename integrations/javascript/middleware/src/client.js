// Asks the waiting room, once for concurrent requests, and remembers a yes for as long as it may.
// An answer is one of { session }, { token }, { refused: reason } and { outage: boolean }.
// `outage: false` is a reply that made no sense, which is never a reason to fail open.

export const NO_SESSION = { refused: "invalid_credentials" };

export class Client {
  #url;
  #timeoutMs;
  #cacheSize;
  #onError;
  #cache = new Map();
  #pending = new Map();

  constructor({ url, timeoutMs, cacheSize, onError }) {
    this.#url = url;
    this.#timeoutMs = timeoutMs;
    this.#cacheSize = cacheSize;
    this.#onError = onError;
  }

  checkToken(token, queueId, subject) {
    const pins = new URLSearchParams(subject === null ? { queueId } : { queueId, subject });
    const key = `${token} ${pins}`;
    const cached = this.#cache.get(key);
    if (cached && performance.now() < cached.goodUntil) return cached.answer;

    const askedAt = performance.now();
    const request = { headers: { authorization: `Bearer ${token}` } };
    return this.#once(key, () =>
      this.#call(`/access?${pins}`, request, (response, text) =>
        read(response, text, (session) => {
          if (session.queueId !== queueId) throw new Error("a session of another queue");
          this.#remember(key, session, response.headers.get("cache-control"), askedAt);
          return { session };
        }),
      ),
    );
  }

  /** Never shared between requests: a code lets in one browser. */
  exchangeCode(code, queueId) {
    const request = {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: JSON.stringify({ code, queueId }),
    };
    return this.#call("/access/exchange", request, (response, text) =>
      read(response, text, ({ sessionToken }) => {
        if (!sessionToken) throw new Error("no session token");
        return { token: sessionToken };
      }),
    );
  }

  /** Could a visitor without a token join this queue right now? */
  checkQueue(queueId) {
    return this.#once(queueId, () => this.#call(`/queues/${queueId}/status`, {}, () => NO_SESSION));
  }

  #once(key, call) {
    if (!this.#pending.has(key)) {
      const forget = () => this.#pending.delete(key);
      this.#pending.set(key, call().finally(forget));
    }
    return this.#pending.get(key);
  }

  async #call(path, request, interpret) {
    let response, text;
    try {
      const signal = AbortSignal.timeout(this.#timeoutMs);
      response = await fetch(this.#url + path, { ...request, signal, redirect: "manual" });
      text = await response.text();
      if (response.status >= 500) throw new Error(`status ${response.status}`);
    } catch (cause) {
      this.#onError(new Error(`The waiting room is unavailable: ${cause.message}`, { cause }));
      return { outage: true };
    }
    try {
      return interpret(response, text);
    } catch (cause) {
      this.#onError(new Error(`Is ${this.#url} a waiting room? ${cause.message}`, { cause }));
      return { outage: false };
    }
  }

  #remember(key, session, cacheControl, askedAt) {
    const maxAgeSeconds = Number(/\bmax-age=(\d+)/.exec(cacheControl)?.[1] ?? 0);
    const goodUntil = Math.min(
      askedAt + maxAgeSeconds * 1000,
      performance.now() + Date.parse(session.sessionExpiresAt) - Date.now(),
    );
    // A Map keeps insertion order, so its first key is the oldest.
    this.#cache.delete(key);
    this.#cache.set(key, { goodUntil, answer: { session } });
    if (this.#cache.size > this.#cacheSize) this.#cache.delete(this.#cache.keys().next().value);
  }
}

function read({ status }, text, accepted) {
  if (status === 200) return accepted(JSON.parse(text));
  const reason = (status === 401 || status === 410) && JSON.parse(text).code;
  if (!reason) throw new Error(`status ${status}`);
  return { refused: reason };
}
