// How a request is described to the gate, and how the gate's reply is read.

import { COOKIE_PREFIX, CREDENTIAL, escaped } from "./visit.js";

/** @import { Answer } from "./client.js" */
/** @import { Visit } from "./visit.js" */

// Together these stay under the service's limit, so that no visitor can make a call fail.
const MAX_URL_LENGTH = 9000;
const MAX_HEADER_LENGTH = 2048;
const MAX_OTHER_COOKIES = 16;

const PASSED_ON = [
  ...["accept", "accept-language", "user-agent", "referer", "origin", "upgrade-insecure-requests"],
  ...["sec-fetch-site", "hx-request", "hx-boosted", "hx-current-url"],
  ...["access-control-request-method", "content-type", "x-http-method-override"],
];
const RELAYED = [
  ...["location", "content-type", "cache-control", "retry-after", "www-authenticate", "vary"],
  ...["hx-redirect", "content-security-policy", "referrer-policy"],
  ...["x-waiting-room-reason", "x-waiting-room-page"],
];

/**
 * Null for a path that is too long, since one that was cut might become an open one.
 * @param {Visit} visit
 * @param {string} address
 */
export function description(visit, address) {
  const { header, sessionHeader } = visit;
  const page = visit.origin + visit.path;
  const urls = [visit.query ? `${page}?${visit.query}` : page, page];
  const url = urls.find((each) => each.length <= MAX_URL_LENGTH);
  if (!url) return null;

  const given = {
    ...Object.fromEntries(PASSED_ON.map((name) => [name, header(name)])),
    // Node's fetch overwrites Sec-Fetch-Mode with its own.
    "x-forwarded-sec-fetch-mode": header("sec-fetch-mode") || "navigate",
    "x-forwarded-method": visit.method,
    "x-forwarded-content-length": header("transfer-encoding") || header("content-length"),
    "x-waiting-room-address": address,
  };
  /** @type {Record<string, string>} */
  const headers = { "x-waiting-room-url": url };
  for (const [name, value] of Object.entries(given)) {
    if (value) headers[name] = escaped(value, /[^ -~]/g).slice(0, MAX_HEADER_LENGTH);
  }
  if (sessionHeader) {
    headers["x-session-token"] = CREDENTIAL.test(sessionHeader) ? sessionHeader : "malformed";
  } else if (visit.cookies.length) {
    headers.cookie = ourCookies(visit);
  }
  return headers;
}

/**
 * Of other queues, the gate needs only the names, so that it can remove the oldest.
 * @param {Visit} visit
 */
function ourCookies({ cookies, cookieTokens, queueId }) {
  const own = `${COOKIE_PREFIX}${queueId}=`;
  const names = cookies.map((pair) => /^\w{1,75}=/.exec(pair)?.[0]);
  const others = names.filter((name) => name && name !== own).slice(0, MAX_OTHER_COOKIES);
  const tokens = cookieTokens.filter((token) => CREDENTIAL.test(token));
  return [...others, ...tokens.map((token) => own + token)].join("; ");
}

/**
 * Whether a reply is one that the gate meant for the visitor.
 * @param {Response} response
 */
export function isForTheVisitor({ status, headers }) {
  const isAStep = (status === 302 || status === 401) && headers.get("cache-control") === "no-store";
  return isAStep || (status >= 400 && headers.has("x-waiting-room-reason"));
}

/**
 * Throws for a reply that is not the gate's.
 * @param {Response} response
 * @param {string} body
 * @param {string} queueId
 * @returns {Answer}
 */
export function answerIn(response, body, queueId) {
  const { status } = response;
  // A load balancer in between may add cookies and headers of its own.
  const cookies = response.headers.getSetCookie().filter((each) => each.startsWith("wr_"));
  if (status === 200) return { session: sessionIn(response.headers, queueId), cookies };
  if (!isForTheVisitor(response)) throw new Error(`status ${status}`);
  /** @type {[string, string][]} */
  const headers = cookies.map((each) => ["set-cookie", each]);
  response.headers.forEach((value, name) => {
    if (RELAYED.includes(name) || name.startsWith("access-control-")) headers.push([name, value]);
  });
  return { reply: { status, headers, body } };
}

/**
 * @param {Headers} headers
 * @param {string} expectedQueueId
 */
function sessionIn(headers, expectedQueueId) {
  const identity = ["ticket", "queue", "tenant", "subject", "expires"].map((name) => {
    const value = headers.get(`x-waiting-room-${name}`);
    if (value === null) throw new Error("no identity");
    return value;
  });
  if (!identity.some(Boolean)) return null;
  const [ticketId, queueId, tenantId, subject, sessionExpiresAt] = identity;
  if (queueId !== expectedQueueId || !ticketId) throw new Error("no session of this queue");
  const decoded = decodeURIComponent(subject) || null;
  return { ticketId, queueId, tenantId, subject: decoded, sessionExpiresAt };
}
