// Responses sent in place of the site's own: { status, headers, body }.

import { STATUS_CODES } from "node:http";

import { COOKIE_CHECK_PARAMETER, COOKIE_PREFIX } from "./visit.js";

// Not the session's length: the backend can extend a session after the cookie is set.
const COOKIE_SECONDS = 86_400;
const RETRY_SECONDS = 2;

const DETAILS = {
  session_ended: "Your turn has ended. Go back and reload the page to join the line again.",
  wrong_subject: "This place in line belongs to another account. Sign in with that account.",
  not_found: "There is no such queue.",
  unavailable: "Your place in line cannot be checked right now. Try again in a moment.",
};
const DEFAULT_DETAIL = "There is a line for this. Go back and reload the page to join it.";

export function redirect(location, headers = {}) {
  return { status: 302, headers: { location, "cache-control": "no-store", ...headers }, body: "" };
}

export function keepToken(visit, queueId, token) {
  const secure = visit.origin.startsWith("https:") ? "; Secure" : "";
  const attributes = `Max-Age=${COOKIE_SECONDS}; Path=/; HttpOnly; SameSite=Lax${secure}`;
  return redirect(visit.cleanUrl(`${COOKIE_CHECK_PARAMETER}=1`), {
    "set-cookie": `${COOKIE_PREFIX}${queueId}=${token}; ${attributes}`,
  });
}

/** A sentence for a browser, a problem body for an app. */
export function explanation(visit, status, reason, queueId) {
  const detail = DETAILS[reason] ?? DEFAULT_DETAIL;
  const title = STATUS_CODES[status];
  const problem = { type: "about:blank", title, status, code: reason, detail, queueId };
  return {
    status,
    headers: {
      "content-type": visit.wantsPage ? "text/plain; charset=utf-8" : "application/problem+json",
      "cache-control": "no-store",
      "x-waiting-room-reason": reason,
      ...(status === 401 && { "www-authenticate": "WaitingRoom" }),
      ...(status === 503 && { "retry-after": String(RETRY_SECONDS) }),
    },
    body: visit.wantsPage ? detail : JSON.stringify(problem),
  };
}
