// What a client keeps between runs: a ticket's id and token, or the key of a join under way.

import { WaitingRoomError, stopped } from "./api.js";

const FORMAT = 1;
const LOCK_WAIT_MS = 10_000;

export class Saved {
  #storage;
  #key;

  constructor(storage, key) {
    this.#storage = storage ?? defaultStorage();
    this.#key = key;
  }

  async read() {
    const text = await this.#storage.getItem(this.#key);
    try {
      const record = JSON.parse(text);
      return record.format === FORMAT ? record : {};
    } catch {
      return {};
    }
  }

  async write(record) {
    await this.#storage.setItem(this.#key, JSON.stringify({ format: FORMAT, ...record }));
  }

  /** Leaves alone a newer ticket that another tab saved. */
  async forget(ticketId) {
    const record = await this.read();
    if (record.ticketId === ticketId) await this.write({ joinKey: record.joinKey });
  }

  /** Saved before the join is sent, so that a lost reply or a reload cannot take two places. */
  async joinKey() {
    const record = await this.read();
    if (record.joinKey) return record.joinKey;
    const joinKey = randomKey();
    await this.write({ ...record, joinKey });
    return joinKey;
  }

  /** For tabs that start in the same instant. Without locks, they have only the saved key. */
  async oneTabAtATime(action, signal) {
    const locks = globalThis.document && navigator.locks;
    if (!locks) return action();
    let started = false;
    const waiting = new AbortController();
    const giveUp = () => waiting.abort();
    const timer = setTimeout(giveUp, LOCK_WAIT_MS);
    signal.addEventListener("abort", giveUp);
    try {
      return await locks.request(this.#key, { signal: waiting.signal }, () => {
        started = true;
        return action();
      });
    } catch (error) {
      if (started) throw error;
      if (signal.aborted) throw stopped();
      // The tab that holds the lock may be frozen, and a browser that refuses storage refuses locks.
      return action();
    } finally {
      clearTimeout(timer);
      signal.removeEventListener("abort", giveUp);
    }
  }
}

function defaultStorage() {
  try {
    // Node has a `localStorage` too, but one that all users of the process would share.
    if (globalThis.document && localStorage) return localStorage;
  } catch {
    // The browser refuses storage.
  }
  const items = new Map();
  return {
    getItem: (key) => items.get(key) ?? null,
    setItem: (key, value) => items.set(key, value),
  };
}

function randomKey() {
  // Whoever guesses the key gets the ticket, so Math.random will not do.
  if (!globalThis.crypto?.getRandomValues) {
    throw new WaitingRoomError(
      "unsupported",
      "crypto.getRandomValues is missing. In React Native, import react-native-get-random-values.",
    );
  }
  return crypto.getRandomValues(new Uint32Array(4)).join("-").padEnd(16, "-");
}
