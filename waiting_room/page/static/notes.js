// What the page remembers about the last few tickets. The client keeps the tickets themselves.

import { browserStore, load, save } from "./storage.js";

/**
 * @typedef {object} Note
 * @property {string} ticketId
 * @property {number} firstPosition The furthest back that it was seen, where its progress starts.
 * @property {boolean} mayHaveEntered
 */

const KEY = "waiting-room:notes";
const MAX_NOTES = 5;

/** @returns {Note[]} */
const notes = () => load(browserStore, KEY) ?? [];

/** @param {string} ticketId */
export function noteOn(ticketId) {
  const blank = { ticketId, firstPosition: 0, mayHaveEntered: true };
  return notes().find((each) => each.ticketId === ticketId) ?? blank;
}

/**
 * @param {string} ticketId
 * @param {Partial<Note>} changes
 */
export function note(ticketId, changes) {
  const others = notes().filter((each) => each.ticketId !== ticketId);
  save(browserStore, KEY, [{ ...noteOn(ticketId), ...changes }, ...others].slice(0, MAX_NOTES));
}

// Release 0.1.0 left one of these for every queue.
for (const key of Object.keys(browserStore ?? {})) {
  if (/^waiting-room:q[0-9a-f]{16}:first$/.test(key)) browserStore?.removeItem(key);
}
