// The conformance suite's site on Express or Fastify: `node node_site.mjs FRAMEWORK PORT`.
// python_site.py describes its routes. It runs in a folder where the package is installed.

import { readFileSync } from "node:fs";
import { Readable } from "node:stream";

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
const loginIn = ({ cookie }) => /\blogin=(\w+)/.exec(cookie)?.[1];
const profiles = JSON.parse(readFileSync("profiles.json"));
for (const [name, { pinsSubject, ...options }] of Object.entries(profiles)) {
  const queue = ({ params }) => (params.queue === "none" ? null : params.queue);
  const subject = pinsSubject && (async ({ query, headers }) => query.user ?? loginIn(headers));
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

function shop(request, response) {
  const ticket = request.waitingRoom?.ticketId ?? null;
  const body = JSON.stringify({ ticket, headers: request.headers });
  const headers = {
    "content-type": "application/json",
    "Cache-Control": "public, max-age=60",
    "CDN-Cache-Control": "max-age=60",
    "Set-Cookie": "own=1; Path=/",
  };
  const [status, isStream] = [request.url === "/missing" ? 404 : 200, request.url === "/stream"];
  if (framework === "fastify") {
    response.code(status).headers(headers).send(isStream ? Readable.from([body]) : body);
  } else if (isStream) {
    Readable.from([body]).pipe(response.writeHead(status, "Fine", Object.entries(headers).flat()));
  } else {
    response.status(status).set(headers).send(body);
  }
}

const keyed = { ...common, queue: process.env.QUEUE_ID, siteKey: process.env.WAITING_ROOM_SITE_KEY };
const clientAddress = ({ headers }) => headers["x-visitor"];
for (const [path, hook] of [
  ["/lenient", requireSession({ ...keyed, failOpen: true, clientAddress })],
  [framework === "express" ? "/{*rest}" : "/*", requireSession(keyed)],
]) {
  if (framework === "express") app.all(path, hook, shop);
  else app.all(path, { onRequest: hook }, shop);
}
if (framework === "fastify") app.addContentTypeParser("*", (_request, _body, done) => done(null));
await app.listen({ port: Number(port), host: "127.0.0.1" });
