// Asks the waiting room, once for concurrent requests, and remembers a yes for as long as it may.

import { answerIn, isForTheVisitor } from "./gate.js";
import { OpenPaths } from "./open-paths.js";

/** @import { CheckedOptions, Session } from "./options.js" */
/** @import { Reply } from "./replies.js" */

/**
 * A yes has a `session`, which may be null. `outage: false` is a reply that made no sense, which
 * is never a reason to fail open.
 * @typedef {{ session?: Session | null, cookies?: string[], reply?: Reply, outage?: boolean }} Answer
 */
/** @typedef {typeof NOTHING_KNOWN} Status */

const STATUS_MS = 5000;
const MAX_STATUSES = 10_000;
const NOTHING_KNOWN = {
  alwaysOn: false,
  openPaths: new OpenPaths([]),
  goodUntil: Number.NEGATIVE_INFINITY,
  hasFailed: false,
};

export class Client {
  #options;
  #sharesCalls;
  /** @type {Map<string, { goodUntil: number, session: Session }>} */
  #sessions = new Map();
  /** @type {Map<string, Status>} */
  #statuses = new Map();
  /** @type {Map<string, Promise<Answer | null>>} */
  #pending = new Map();

  /**
   * @param {CheckedOptions<any>} options
   * @param {boolean} sharesCalls
   */
  constructor(options, sharesCalls) {
    this.#options = options;
    this.#sharesCalls = sharesCalls;
  }

  /** @param {string} queueId */
  statusOf(queueId) {
    return this.#statuses.get(queueId) ?? NOTHING_KNOWN;
  }

  /**
   * Gives the failure, or null. After a failure, `statusOf` has what was last known.
   * @param {string} queueId
   */
  readStatus(queueId) {
    return this.#once(queueId, async () => {
      /** @type {Status | undefined} */
      let read;
      const failure = await this.#call(`/queues/${queueId}/status`, {}, ({ status }, text) => {
        const { code, alwaysOn, openPaths } = JSON.parse(text);
        if (status === 404 && code === "not_found") read = NOTHING_KNOWN;
        else if (status !== 200) throw new Error(`status ${status}`);
        else read = { ...NOTHING_KNOWN, alwaysOn, openPaths: new OpenPaths(openPaths) };
        return null;
      });
      const status = read ?? { ...this.statusOf(queueId), hasFailed: true };
      const goodUntil = performance.now() + STATUS_MS;
      keep(this.#statuses, queueId, { ...status, goodUntil }, MAX_STATUSES);
      return failure;
    });
  }

  /**
   * Null if the token is for the gate to judge.
   * @param {string} token
   * @param {string} queueId
   * @param {string | null} subject
   * @returns {Answer | Promise<Answer | null>}
   */
  checkToken(token, queueId, subject) {
    const pins = new URLSearchParams(subject === null ? { queueId } : { queueId, subject });
    const key = `${token} ${pins}`;
    const askedAt = performance.now();
    const cached = this.#sessions.get(key);
    if (cached && askedAt < cached.goodUntil) return cached;

    /** @type {(response: Response, text: string) => Answer | null} */
    const read = (response, text) => {
      if (isForTheGate(response)) return null;
      if (response.status !== 200) throw new Error(`status ${response.status}`);
      const session = JSON.parse(text);
      if (session.queueId !== queueId) throw new Error("a session of another queue");
      const maxAge = /\bmax-age=(\d+)/.exec(response.headers.get("cache-control") ?? "");
      const goodUntil = Math.min(
        askedAt + Number(maxAge?.[1] ?? 0) * 1000,
        performance.now() + Date.parse(session.sessionExpiresAt) - Date.now(),
      );
      keep(this.#sessions, key, { goodUntil, session }, this.#options.cacheSize);
      return { session };
    };
    const headers = { authorization: `Bearer ${token}` };
    return this.#once(key, () => this.#call(`/access?${pins}`, headers, read, isForTheGate));
  }

  /**
   * Never shared between requests: a code or a hold lets in one browser.
   * @param {string} queueId
   * @param {URLSearchParams} query
   * @param {Record<string, string>} headers
   */
  askGate(queueId, query, headers) {
    /** @type {(response: Response, text: string) => Answer} */
    const read = (response, text) => {
      if (response.headers.get("x-waiting-room-reason") === "unavailable") {
        this.#options.onError(new Error("The waiting room is unavailable: status 503"));
      }
      return answerIn(response, text, queueId);
    };
    return this.#call(`/gate/${queueId}?${query}`, headers, read, isForTheVisitor);
  }

  /**
   * @param {string} key
   * @param {() => Promise<Answer | null>} call
   */
  #once(key, call) {
    if (!this.#sharesCalls) return call();
    const pending = this.#pending.get(key) ?? call().finally(() => this.#pending.delete(key));
    this.#pending.set(key, pending);
    return pending;
  }

  /**
   * @template {Answer | null} Read
   * @param {string} path
   * @param {Record<string, string>} headers
   * @param {(response: Response, text: string) => Read} read
   * @param {(response: Response) => boolean} [isExpected] Any other 5xx is an outage.
   * @returns {Promise<Read | Answer>}
   */
  async #call(path, headers, read, isExpected) {
    const { url, timeoutMs, onError } = this.#options;
    /** @type {(words: string, cause: any) => void} */
    const report = (words, cause) => onError(new Error(`${words} ${cause.message}`, { cause }));
    let response;
    let text;
    try {
      const signal = AbortSignal.timeout(timeoutMs);
      response = await fetch(url + path, { headers, signal, redirect: "manual" });
      text = await response.text();
      if (response.status >= 500 && !isExpected?.(response)) {
        throw new Error(`status ${response.status}`);
      }
    } catch (cause) {
      report("The waiting room is unavailable:", cause);
      return { outage: true };
    }
    try {
      return read(response, text);
    } catch (cause) {
      report(`Is ${url} a waiting room?`, cause);
      return { outage: false };
    }
  }
}

/**
 * After a 503 the gate may still have room for a visitor whose session is in doubt.
 * @param {Response} response
 */
const isForTheGate = ({ status }) => [401, 410, 503].includes(status);

/**
 * @template Value
 * @param {Map<string, Value>} cache
 * @param {string} key
 * @param {Value} value
 * @param {number} size
 */
function keep(cache, key, value, size) {
  // A Map keeps insertion order, so its first key is the oldest.
  cache.delete(key);
  cache.set(key, value);
  if (cache.size > size) cache.delete(cache.keys().next().value ?? key);
}
