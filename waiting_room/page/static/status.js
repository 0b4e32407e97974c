// Reads the queue's status for as long as no socket brings its news, and learns the service's time.

import { settings } from "./settings.js";

// With the 1.5 s for which the service and a CDN keep a reply, news takes at most 4 s.
const POLL_MS = 2000;
const POLL_SPREAD_MS = 500;
const TIMEOUT_MS = 5000;
const MAX_RETRY_MS = 10000;
const CLOCK_STEP_MS = 3000;

/** @typedef {import("./screen.js").Queue} Queue */

/** @type {number | null} */
let clockOffsetMs = null;

/** The service's time, since a visitor's clock may be minutes off. Null until it is known. */
export const serviceNowMs = () => (clockOffsetMs === null ? null : Date.now() + clockOffsetMs);

/** @param {string} serverTime */
function setClock(serverTime) {
  const offsetMs = Date.parse(serverTime) - Date.now();
  // A kept reply is only ever behind, so the latest time wins, unless a clock has been set.
  const lagMs = clockOffsetMs === null ? Infinity : clockOffsetMs - offsetMs;
  if (lagMs < 0 || lagMs > CLOCK_STEP_MS) clockOffsetMs = offsetMs;
}

/**
 * @param {AbortSignal} signal
 * @returns {Promise<Partial<Queue>>}
 */
async function fetchStatus(signal) {
  // Without cookies, which would make a CDN pass the request on.
  const reply = await fetch(`${settings.queueId}/status`, { signal, credentials: "omit" });
  const { serverTime, ...queue } = await reply.json();
  if (queue.code === "not_found") return { status: "not_found" };
  if (!serverTime) throw new Error(`The status could not be read: ${reply.status}`);
  setClock(serverTime);
  return queue;
}

/**
 * @param {() => boolean} isWanted Asked before each read.
 * @param {(queue: Partial<Queue> | null) => void} onRead Gets null when reads keep failing.
 */
export function watchStatus(isWanted, onRead) {
  let [timer, failures, reading] = [0, 0, new AbortController()];

  /** Drops a read that is under way, for when the page has heard something newer. */
  function readLater() {
    reading.abort();
    reading = new AbortController();
    clearTimeout(timer);
    const delayMs = Math.min(POLL_MS * Math.max(1, failures), MAX_RETRY_MS);
    timer = setTimeout(readNow, delayMs + Math.random() * POLL_SPREAD_MS);
  }

  async function readNow() {
    readLater();
    if (!isWanted()) return;
    const mine = reading;
    clearTimeout(timer);
    timer = setTimeout(() => mine.abort(), TIMEOUT_MS);
    const queue = await fetchStatus(mine.signal).catch(() => null);
    if (mine !== reading) return;
    failures = queue ? 0 : failures + 1;
    readLater();
    if (failures !== 1) onRead(queue);
  }

  readLater();
  return { readNow, readLater };
}
