// Calls the public API with the console's cookie. Paths are relative to the page.

const READ_TIMEOUT_MS = 10_000;
const CHANGE_TIMEOUT_MS = 30_000;
const ROLES = ["support", "operator", "admin"];

/** Who is signed in, and whom to tell when that ends. */
export const session = { current: null, onEnded: () => {} };

export const may = (role) => ROLES.indexOf(session.current.role) >= ROLES.indexOf(role);

export class Problem extends Error {
  constructor({ status, code, detail, errors = [] }) {
    super(detail);
    Object.assign(this, { status, code, errors });
  }
}

function unanswered(method) {
  const doubt = method === "GET" ? "" : " The change may or may not have been made.";
  return new Problem({ status: 503, detail: `The waiting room does not answer.${doubt}` });
}

export async function call(method, path, body, headers = {}) {
  const signedIn = session.current;
  const guard = signedIn && { "X-Waiting-Room-Console": signedIn.keyId };
  let reply, content;
  try {
    reply = await fetch(path, {
      method,
      headers: { ...guard, ...(body && { "Content-Type": "application/json" }), ...headers },
      body: body && JSON.stringify(body),
      signal: AbortSignal.timeout(method === "GET" ? READ_TIMEOUT_MS : CHANGE_TIMEOUT_MS),
    });
    // A proxy's own error page is not JSON, and counts as no answer.
    content = reply.status === 204 ? null : await reply.json();
  } catch {
    throw unanswered(method);
  }
  if (reply.ok) return content;
  const problem = content.detail ? new Problem(content) : unanswered(method);
  // A slow refusal may come after the next sign-in, and says nothing about that one.
  const usedThisSignIn = signedIn === session.current && !headers.Authorization;
  if (problem.code === "invalid_credentials" && usedThisSignIn) session.onEnded(problem);
  throw problem;
}

export function withQuery(path, parameters) {
  const given = Object.entries(parameters).filter(([, value]) => value);
  return given.length ? `${path}?${new URLSearchParams(given)}` : path;
}

export const waitingPage = (queueId) =>
  new URL(`wait/${queueId}`, session.current.publicUrl?.concat("/") ?? location.href).href;
