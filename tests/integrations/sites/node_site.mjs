// The conformance suite's site on Express or Fastify: `node node_site.mjs FRAMEWORK PORT`.
// python_site.py describes its routes. It runs in a folder where the package is installed.

import { readFileSync } from "node:fs";

const [framework, port] = process.argv.slice(2);
const { default: create } = await import(framework);
const { requireSession } = await import(`waiting-room-middleware/${framework}`);

const common = {
  url: process.env.WAITING_ROOM_URL,
  publicUrl: process.env.WAITING_ROOM_PUBLIC_URL,
  timeoutMs: 30_000,
};
const guards = {
  "/free": [],
  "/fixed": [requireSession({ ...common, queue: process.env.QUEUE_ID })],
};
const profiles = JSON.parse(readFileSync("profiles.json"));
for (const [name, { pinsSubject, ...options }] of Object.entries(profiles)) {
  const queue = ({ params }) => (params.queue === "none" ? null : params.queue);
  const subject = pinsSubject && (async ({ query }) => query.user);
  guards[`/${name}/:queue`] = [requireSession({ ...common, ...options, queue, subject })];
}

function view(request, response) {
  const body = JSON.stringify({ session: request.waitingRoom ?? null });
  if (request.waitingRoom) delete request.waitingRoom.ticketId;
  response.type("application/json").send(body);
}

const app = create();
for (const [path, hooks] of Object.entries(guards)) {
  // Express matches the path as it was sent, and Fastify decodes it first.
  if (framework === "express") app.all(encodeURI(path), ...hooks, view);
  else app.all(path, { onRequest: hooks }, view);
}
await app.listen({ port: Number(port), host: "127.0.0.1" });
