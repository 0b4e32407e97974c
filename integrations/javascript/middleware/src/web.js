import { Guard } from "./guard.js";
import { CACHING, UNSHARED } from "./replies.js";

/** @import { Options, Session } from "./options.js" */

/**
 * For anything that speaks the web's `Request` and `Response`, such as a Cloudflare Worker or the
 * proxy of Next.js. The guard calls `next` with the session, or answers in its place.
 * @param {Options<Request>} options
 * @returns {(request: Request, next: (session: Session | null) => Response | Promise<Response>)
 *   => Promise<Response>}
 */
export function requireSession(options) {
  // A Worker's call is cancelled with the request that made it, so no other may wait for it.
  const guard = new Guard(options, { sharesCalls: false });
  if (options.siteKey && !options.clientAddress) {
    throw new TypeError("requireSession: siteKey needs clientAddress, since a Request has none");
  }
  return async (request, next) => {
    const url = new URL(request.url);
    const { reply, session, cookies } = await guard.check(request, {
      method: request.method,
      scheme: url.protocol.slice(0, -1),
      // In the URL, Next.js names the address that it listens on.
      host: request.headers.get("host") ?? url.host,
      target: url.pathname + url.search,
      header: (name) => request.headers.get(name) ?? "",
    });
    if (reply) return new Response(reply.body || null, reply);
    const response = await next(session ?? null);
    return cookies?.length ? withCookies(response, cookies) : response;
  };
}

/**
 * @param {Response} original
 * @param {string[]} cookies
 */
function withCookies(original, cookies) {
  // A copy, since the headers of a fetched response cannot be changed.
  const response = new Response(original.body, original);
  original.headers.forEach((_, name) => {
    if (CACHING.test(name)) response.headers.delete(name);
  });
  for (const [name, value] of UNSHARED) response.headers.set(name, value);
  for (const cookie of cookies) response.headers.append("set-cookie", cookie);
  return response;
}
