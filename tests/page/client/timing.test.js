import assert from "node:assert/strict";
import { test } from "node:test";

import { WaitingRoom } from "../../../integrations/javascript/client/index.js";
import { TICKET, json, network } from "./network.js";

const FAILURES = {
  "a 503": () => json(503, { code: "unavailable" }, { "Retry-After": "1" }),
  "a 429": () => json(429, { code: "rate_limited" }),
  "no network": () => Promise.reject(new TypeError("fetch failed")),
  "a proxy's 401": () => json(401),
  "a proxy's 404": () => json(404, { message: "no route" }),
  "a hotel's login page": () => json(200),
  "a reply that never comes": ({ signal }) =>
    new Promise((_, reject) => signal.addEventListener("abort", () => reject(signal.reason))),
};

for (const [name, failure] of Object.entries(FAILURES)) {
  test(`the token outlives ${name}`, async (t) => {
    const net = network(t, { WebSocket: null });
    await net.room.join();
    const working = net.answer;
    net.answer = failure;
    const resumed = assert.rejects(net.newRoom().resume(), { transient: true });
    await net.pass(300);
    await resumed;
    assert.equal(net.room.connection, "reconnecting");
    assert.equal(net.saved().ticketToken, "secret");
    net.answer = working;
    await net.pass(45);
    assert.equal(net.room.connection, "polling");
  });

  test(`a join is sent again with the same key after ${name}`, async (t) => {
    const net = network(t);
    const working = net.answer;
    net.answer = (request) => (net.requests.length < 3 ? failure(request) : working(request));
    const joined = net.room.join();
    await net.pass(30);
    assert.equal((await joined).id, "t1");
    const keys = net.requests.slice(0, 3).map(({ headers }) => headers["Idempotency-Key"]);
    assert.deepEqual(keys, Array(3).fill(keys[0]));
    assert.ok(keys[0].length >= 16);
  });
}

test("a retry waits for as long as Retry-After says", async (t) => {
  const net = network(t);
  net.answer = () => json(429, { code: "rate_limited" }, { "Retry-After": "25" });
  const refused = assert.rejects(net.room.join(), { code: "rate_limited", retryAfterSeconds: 25 });
  await net.pass(70);
  await refused;
  assert.equal(net.requests.length, 3);
  assert.ok(net.requests[1].atMs - net.requests[0].atMs >= 25_000);
});

test("a socket ends the polling, and carries the token in a message", async (t) => {
  const net = network(t);
  await net.room.join();
  const socket = net.sockets[0].accept();
  socket.say({ type: "position_changed", position: 3 });
  socket.say({ type: "something_new", position: 77 });
  await net.pass(40);
  assert.equal(socket.url, "wss://queue.test/tickets/t1/ws");
  assert.deepEqual(socket.sent, [{ type: "auth", token: "secret" }]);
  assert.deepEqual(net.room.ticket, { ...TICKET, position: 3 });
  assert.equal(net.requests.length, 1);
});

test("after a restart, clients come back spread over 30 seconds", async (t) => {
  const net = network(t);
  const rooms = Array.from({ length: 200 }, net.newRoom);
  for (const room of rooms) await room.join();
  for (const socket of net.sockets.splice(0)) socket.accept().onclose({ code: 1012 });
  const perThird = [];
  for (let third = 0; third < 3; third++) {
    await net.pass(10);
    perThird.push(net.sockets.splice(0).map((socket) => socket.accept()).length);
  }
  assert.ok(rooms.every((room) => room.connection === "live"));
  assert.ok(Math.min(...perThird) > 25, `${perThird}`);
  for (const room of rooms) room.stop();
});

test("where sockets never open, the client polls and tries them ever more seldom", async (t) => {
  const net = network(t);
  await net.room.join();
  await net.pass(600);
  assert.equal(net.room.connection, "polling");
  assert.ok(net.requests.length >= 48 && net.requests.length <= 61, `${net.requests.length}`);
  assert.ok(net.sockets.length >= 5 && net.sockets.length <= 22, `${net.sockets.length}`);
});

test("a socket that answers pings is kept, and a dead one is replaced", async (t) => {
  const net = network(t);
  await net.room.join();
  const socket = net.sockets[0].accept();
  await net.pass(46);
  assert.deepEqual(socket.sent.at(-1), { type: "ping" });
  socket.say({ type: "pong" });
  await net.pass(40);
  assert.ok(!socket.closed);
  await net.pass(17);
  assert.ok(socket.closed);
  assert.equal(net.sockets.length, 2);
});

test("waking checks at once, without waiting out the backoff", async (t) => {
  const net = network(t);
  await net.room.join();
  net.sockets[0].accept().onclose({ code: 1013 });
  net.answer = () => json(200, { ...TICKET, status: "admitted" });
  net.room.wake();
  await net.pass(0);
  assert.equal(net.room.ticket.status, "admitted");
  assert.equal(net.sockets.length, 2);
});

test("waking costs no request while the socket answers, and replaces one that does not", async (t) => {
  const net = network(t);
  await net.room.join();
  const socket = net.sockets[0].accept();
  net.room.wake();
  socket.say({ type: "pong" });
  await net.pass(5);
  assert.equal(net.requests.length, 1);

  net.answer = () => json(200, { ...TICKET, status: "admitted" });
  net.room.wake();
  await net.pass(0.5);
  assert.deepEqual([net.room.ticket.status, socket.closed], ["admitted", true]);
});

test("waking repeats a failed call at once, unless the service asked for time", async (t) => {
  for (const [failure, requests] of [["no network", 2], ["a 503", 1]]) {
    const net = network(t);
    net.answer = FAILURES[failure];
    net.room.join().catch(() => {});
    await net.pass(0);
    net.room.wake();
    await net.pass(0);
    assert.equal(net.requests.length, requests);
    t.mock.timers.reset();
  }
});

test("past queues' records go after a day, and at most 20 stay", async (t) => {
  const items = new Map([["theirs", "{}"]]);
  const storage = {
    getItem: async (key) => items.get(key) ?? null,
    setItem: async (key, value) => void items.set(key, value),
    removeItem: async (key) => void items.delete(key),
    getAllKeys: async () => [...items.keys()],
  };
  const net = network(t);
  const keyOf = (number) => `waiting-room:q${String(number).padStart(16, "0")}:ana`;
  async function visit(number, status) {
    const fetch = async () => json(201, { ...TICKET, status, ticketToken: "secret" });
    const options = { baseUrl: "https://queue.test", queueId: "q1", WebSocket: null };
    const room = new WaitingRoom({ ...options, fetch, storage, storageKey: keyOf(number) });
    await room.join();
    await net.pass(0);
    room.stop();
  }
  await visit(0, "waiting");
  for (let number = 1; number <= 30; number++) await visit(number, "admitted");
  assert.equal(items.size, 1 + 20);

  t.mock.timers.tick(25 * 3600 * 1000);
  await visit(31, "admitted");
  assert.deepEqual([...items.keys()], ["theirs", keyOf(0), keyOf(31)]);
});

test("a slow poll does not undo what the socket said since", async (t) => {
  const net = network(t);
  await net.room.join();
  let reply;
  net.answer = () => new Promise((resolve) => (reply = resolve));
  net.room.wake();
  net.sockets[0].accept().say({ type: "admitted", ...TICKET, status: "admitted" });
  reply(json(200, TICKET));
  await net.pass(0);
  assert.equal(net.room.ticket.status, "admitted");
});

test("a socket's refusal costs the token only if a request confirms it", async (t) => {
  const net = network(t);
  await net.room.join();
  net.sockets[0].onclose({ code: 4404 });
  await net.pass(2);
  assert.equal(net.saved().ticketToken, "secret");
  net.answer = () => json(404, { code: "not_found" });
  net.sockets[1].onclose({ code: 4404 });
  await net.pass(1);
  assert.equal(net.saved().ticketToken, undefined);
  assert.deepEqual([net.events.at(-1), net.room.ticket], ["lost", null]);
});

test("an ended ticket causes no more traffic", async (t) => {
  const net = network(t);
  await net.room.join();
  net.sockets[0].accept().say({ type: "expired", ...TICKET, status: "expired" });
  await net.pass(200);
  assert.deepEqual([net.requests.length, net.sockets.length], [1, 1]);
  assert.equal(net.room.connection, "stopped");
});

test("stopping abandons a join, and the next one uses its key", async (t) => {
  const net = network(t);
  const working = net.answer;
  net.answer = FAILURES["a 503"];
  const abandoned = assert.rejects(net.room.join(), { code: "stopped" });
  await net.pass(0);
  net.room.stop();
  await abandoned;
  net.answer = working;
  await net.room.join();
  const [first, second] = net.requests.map(({ headers }) => headers["Idempotency-Key"]);
  assert.equal(first, second);
});

test("damaged storage counts as empty", async (t) => {
  const net = network(t, { storage: { getItem: () => "{oops", setItem() {} } });
  assert.equal(await net.room.resume(), null);
  assert.equal((await net.room.join()).id, "t1");
});

test("mistakes in the options are named", () => {
  const options = { baseUrl: "https://queue.test", queueId: "q1" };
  assert.throws(() => new WaitingRoom({ ...options, baseUrl: "queue.test" }), /baseUrl/);
  assert.throws(() => new WaitingRoom({ ...options, queueId: undefined }), /queueId/);
  assert.throws(() => new WaitingRoom({ ...options, publishableKey: "wr_sk_1" }), /API key/);
  assert.throws(() => new WaitingRoom({ ...options, publishableKey: "wr_pk_…" }), /character/);
  assert.throws(() => new WaitingRoom(options).on("admitted", () => {}), /ticket, connection/);
});
