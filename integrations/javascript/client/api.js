// Requests to the service, what their failures mean, and how long to wait before the next.

const REQUEST_TIMEOUT_MS = 10000;
const FIRST_RETRY_MS = 1000;
const LONGEST_RETRY_MS = 30000;

export class WaitingRoomError extends Error {
  constructor(code, message, { status = null, retryAfterSeconds = null, transient = false } = {}) {
    super(message);
    this.name = "WaitingRoomError";
    this.code = code;
    this.status = status;
    this.retryAfterSeconds = retryAfterSeconds;
    this.transient = transient;
  }
}

export const stopped = () => new WaitingRoomError("stopped", "The client was stopped.");

/** Whether the service itself said that a ticket's token will never work again. */
export const disownsTicket = (error) =>
  error.code === "invalid_credentials" || error.code === "not_found";

export const isLive = (ticket) => ticket?.status === "waiting" || ticket?.status === "admitted";

/** Sends one request and returns its JSON, or null for a 204. */
export async function request(fetch, method, url, { token, body, headers, signal }) {
  if (signal.aborted) throw stopped();
  const attempt = new AbortController();
  const abort = () => attempt.abort();
  const timer = setTimeout(abort, REQUEST_TIMEOUT_MS);
  signal.addEventListener("abort", abort);
  let response, reply;
  try {
    response = await fetch(url, {
      method,
      headers: {
        ...(token && { Authorization: `Bearer ${token}` }),
        ...(body && { "Content-Type": "application/json" }),
        ...headers,
      },
      body: body && JSON.stringify(body),
      signal: attempt.signal,
    });
    reply = await response.json().catch(() => null);
  } catch (error) {
    if (signal.aborted) throw stopped();
    const message = `The waiting room could not be reached: ${error.message}`;
    throw new WaitingRoomError("unreachable", message, { transient: true });
  } finally {
    clearTimeout(timer);
    signal.removeEventListener("abort", abort);
  }
  if (signal.aborted) throw stopped();
  if (response.status === 204 || (response.ok && reply)) return reply;
  throw refusal(response, reply);
}

function refusal({ status, headers }, problem) {
  const retryAfterSeconds = Number(headers.get("Retry-After")) || null;
  if (typeof problem?.code !== "string") {
    // A proxy or a hotel's login page answered. Its 401 or 404 says nothing about the ticket.
    const message = `Something other than the waiting room answered, with status ${status}.`;
    return new WaitingRoomError("unreachable", message, {
      status,
      retryAfterSeconds,
      transient: true,
    });
  }
  return new WaitingRoomError(problem.code, problem.detail ?? problem.code, {
    status,
    retryAfterSeconds,
    transient: status === 429 || status >= 500,
  });
}

/** A random delay that doubles with each failure, so that a crowd does not come back at once. */
export function backoffMs(failures, error = null, longestMs = LONGEST_RETRY_MS) {
  const spreadMs = Math.min(FIRST_RETRY_MS * 2 ** failures, longestMs);
  return (error?.retryAfterSeconds ?? 0) * 1000 + spreadMs * (0.25 + 0.75 * Math.random());
}

/** Calling the function that it puts in `alarms` ends it early. */
export function sleep(ms, signal, alarms) {
  return new Promise((resolve, reject) => {
    if (signal.aborted) return reject(stopped());
    const end = () => {
      clearTimeout(timer);
      alarms?.delete(end);
      signal.removeEventListener("abort", end);
      if (signal.aborted) reject(stopped());
      else resolve();
    };
    const timer = setTimeout(end, ms);
    alarms?.add(end);
    signal.addEventListener("abort", end);
  });
}
