// Notices a site that keeps sending an admitted visitor back here, which would loop for ever.

import { load, save, tabStore } from "./storage.js";

const KEY = "waiting-room:departures";
const MAX_REDIRECTS = 3;
const SAME_NAVIGATION_MS = 500;
// A site that sends them back with a script looks like a person who opens the link again.
const MAX_DEPARTURES_PER_MINUTE = 10;

/** @type {{timesMs: number[], redirects: number, historyLength: number}} */
const past = load(tabStore, KEY) ?? { timesMs: [], redirects: 0, historyLength: 0 };

// After a redirect, the navigation that brought this page is the very one that we started.
const navigatedAtMs = Date.now() - performance.now();
const wasRedirected =
  history.length === past.historyLength &&
  Math.abs(navigatedAtMs - Math.max(...past.timesMs)) < SAME_NAVIGATION_MS;
const redirects = wasRedirected ? past.redirects + 1 : 0;
const recentMs = () => past.timesMs.filter((atMs) => Date.now() - atMs < 60000);

export function isBouncing() {
  return redirects >= MAX_REDIRECTS || recentMs().length >= MAX_DEPARTURES_PER_MINUTE;
}

/** @param {string} url */
export function depart(url) {
  const timesMs = [...recentMs(), Date.now()];
  save(tabStore, KEY, { timesMs, redirects, historyLength: history.length });
  // Replacing this page keeps the Back button from bouncing the visitor forward again.
  location.replace(url);
}

export function forgetDepartures() {
  save(tabStore, KEY, null);
}
