// The shop that test_conformance_always_on.py describes, for sites on Request and Response.

import { requireSession } from "waiting-room-middleware/web";

export function commonOptions(env) {
  return { url: env.WAITING_ROOM_URL, publicUrl: env.WAITING_ROOM_PUBLIC_URL, timeoutMs: 30_000 };
}

export function shopGuard(env, clientAddress) {
  const keyed = { ...commonOptions(env), queue: env.QUEUE_ID, siteKey: env.WAITING_ROOM_SITE_KEY };
  const strict = requireSession({ ...keyed, clientAddress });
  const lenient = requireSession({
    ...keyed,
    failOpen: true,
    clientAddress: ({ headers }) => headers.get("x-visitor"),
  });
  return (request, next) =>
    (new URL(request.url).pathname === "/lenient" ? lenient : strict)(request, next);
}

export function shopPage(request, ticket) {
  const { pathname } = new URL(request.url);
  const body = JSON.stringify({ ticket, headers: [...request.headers] });
  const stream = () => new Blob([body]).stream().pipeThrough(new TransformStream());
  return new Response(pathname === "/stream" ? stream() : body, {
    status: pathname === "/missing" ? 404 : 200,
    headers: {
      "content-type": "application/json",
      "cache-control": "public, max-age=60",
      "cdn-cache-control": "max-age=60",
      "set-cookie": "own=1; Path=/",
    },
  });
}
