// The conformance suite's site as a Cloudflare Worker. python_site.py describes its routes.

import { env } from "cloudflare:workers";
import { requireSession } from "waiting-room-middleware/web";
import profiles from "./profiles.json";
import { commonOptions, shopGuard, shopPage } from "./shop.js";

const segments = (request) => new URL(request.url).pathname.split("/").map(decodeURIComponent);
const queue = (request) => (segments(request)[2] === "none" ? null : segments(request)[2]);
const userOf = (request) => new URL(request.url).searchParams.get("user");

const guards = new Map([
  ["free", (_request, next) => next(null)],
  ["fixed", requireSession({ ...commonOptions(env), queue: env.QUEUE_ID })],
]);
for (const [name, { pinsSubject, ...options }] of Object.entries(profiles)) {
  const subject = pinsSubject && userOf;
  guards.set(name, requireSession({ ...commonOptions(env), ...options, queue, subject }));
}
const shop = shopGuard(env, () => "127.0.0.1");

function view(session) {
  const response = Response.json({ session });
  if (session) session.ticketId = "spoilt";
  return response;
}

export default {
  async fetch(request) {
    // workerd closes a connection on which a body is left unread.
    await request.arrayBuffer();
    const guard = guards.get(segments(request)[1]);
    if (guard) return guard(request, view);
    return shop(request, (session) => shopPage(request, session?.ticketId ?? null));
  },
};
