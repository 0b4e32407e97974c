// What the page remembers besides the ticket, which the client keeps.

import { settings } from "./view.js";

const MOST_RETURNS = 3;
const RETURNS_WINDOW_MS = 30_000;

const key = (name) => `waiting-room:${settings.queueId}:${name}`;

function read(storage, name) {
  try {
    return JSON.parse(storage.getItem(key(name)));
  } catch {
    return null;
  }
}

export function storageWorks() {
  try {
    for (const storage of [localStorage, sessionStorage]) {
      storage.setItem(key("probe"), "1");
      storage.removeItem(key("probe"));
    }
    return true;
  } catch {
    return false;
  }
}

/** The furthest back that this ticket has been seen, from which its progress is counted. */
export function firstPosition({ id, position }) {
  const known = read(localStorage, "first");
  if (known?.id === id && known.position >= position) return known.position;
  localStorage.setItem(key("first"), JSON.stringify({ id, position }));
  return position;
}

/** Counts one more trip to the site, unless this tab has been bouncing between there and here. */
export function mayReturn() {
  const recent = (read(sessionStorage, "returns") ?? []).filter(
    (atMs) => Date.now() - atMs < RETURNS_WINDOW_MS,
  );
  if (recent.length >= MOST_RETURNS) return false;
  sessionStorage.setItem(key("returns"), JSON.stringify([...recent, Date.now()]));
  return true;
}

export function forgetReturns() {
  sessionStorage.removeItem(key("returns"));
}
