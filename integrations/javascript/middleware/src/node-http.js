// What Express and Fastify share: both stand on Node's request and response.

import { CACHING, UNSHARED } from "./replies.js";

/**
 * @param {{ method: string, protocol: string, host?: string, originalUrl: string, ip?: string,
 *   headers: Record<string, string | string[] | undefined> }} request
 * @returns {import("./visit.js").Incoming}
 */
export function incomingOf(request) {
  return {
    method: request.method,
    scheme: request.protocol,
    host: request.host ?? "",
    target: request.originalUrl,
    header: (name) => String(request.headers[name] ?? ""),
    address: () => request.ip,
  };
}

/**
 * At the last moment, so that no handler can replace the cookies or let a cache share them. Every
 * way to send a response ends in `writeHead`.
 * @param {any} response Node's own
 * @param {string[]} [cookies]
 */
export function setCookiesLast(response, cookies) {
  if (!cookies?.length) return;
  const { writeHead } = response;
  /** @type {(status: number, ...rest: any[]) => unknown} */
  response.writeHead = (status, ...rest) => {
    const message = typeof rest[0] === "string" ? [rest[0]] : [];
    const given = pairsOf(rest.find((each) => each && typeof each === "object") ?? {});
    for (const [name] of given) response.removeHeader(name);
    for (const [name, value] of given) {
      const earlier = response.getHeader(name);
      response.setHeader(name, earlier === undefined ? value : [earlier, value].flat());
    }
    for (const name of response.getHeaderNames()) {
      if (CACHING.test(name)) response.removeHeader(name);
    }
    for (const [name, value] of UNSHARED) response.setHeader(name, value);
    // A new list, since the site's may be one that it gives to every response.
    response.setHeader("set-cookie", [response.getHeader("set-cookie") ?? [], cookies].flat());
    return writeHead.call(response, status, ...message);
  };
}

/**
 * `writeHead` takes an object, a list of pairs, or names and values in turn.
 * @param {any} headers
 * @returns {any[][]}
 */
function pairsOf(headers) {
  if (!Array.isArray(headers)) return Object.entries(headers);
  if (Array.isArray(headers[0])) return headers;
  return headers.flatMap((name, index) => (index % 2 ? [] : [[name, headers[index + 1]]]));
}
