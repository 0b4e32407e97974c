// The few replies that need no service, and what a cookie does to the site's own response.

import { outagePage } from "./outage-page.js";

/** @import { Visit } from "./visit.js" */
/** @typedef {{ status: number, headers: [string, string][], body: string }} Reply */

const RETRY_SECONDS = 2;

/** Each of these can make some cache share a response, whatever the others say. */
export const CACHING =
  /^(?:(?:.*-)?cache-control|(?:surrogate|edge)-control|(?:x-accel-)?expires)$/i;
/** A cache that shared a response with our cookie would give everybody one visitor's session. */
export const UNSHARED = Object.entries({
  "cache-control": "private, no-store",
  "cdn-cache-control": "no-store",
  "surrogate-control": "no-store",
});

/**
 * @param {number} status
 * @param {Record<string, string>} headers
 * @returns {Reply}
 */
export function replyOf(status, headers, body = "") {
  return { status, headers: Object.entries({ "cache-control": "no-store", ...headers }), body };
}

/**
 * @param {Visit} visit
 * @param {{ title: string, status: number, code: string, detail: string }} problem
 * @param {[string, string]} page its type and its text, for a browser
 */
function explanation(visit, problem, page, headers = {}) {
  const json = JSON.stringify({ type: "about:blank", ...problem, queueId: visit.queueId });
  const [type, body] = visit.wantsPage ? page : ["application/problem+json", json];
  const ours = { "content-type": type, "x-waiting-room-reason": problem.code };
  return replyOf(problem.status, { ...ours, ...headers }, body);
}

/** @param {Visit} visit */
export function noSuchQueue(visit) {
  const detail = "There is no such queue.";
  const problem = { title: "Not Found", status: 404, code: "not_found", detail };
  return explanation(visit, problem, ["text/plain; charset=utf-8", detail]);
}

/** @param {Visit} visit */
export function unavailable(visit) {
  const detail = "Your place in line cannot be checked right now. Try again in a moment.";
  const problem = { title: "Service Unavailable", status: 503, code: "unavailable", detail };
  const page = outagePage(visit.header("accept-language"), !visit.isRead);
  const headers = { "retry-after": String(RETRY_SECONDS) };
  return explanation(visit, problem, ["text/html; charset=utf-8", page], headers);
}
