// A network that does what a test says, on a clock that the test moves. It is for what the real
// service cannot show in reasonable time: minutes of backoff, dead sockets, a hotel's login page.

import { WaitingRoom } from "../../../integrations/javascript/client/index.js";

export const TICKET = { id: "t1", queueId: "q1", status: "waiting", position: 9, pollAfterSeconds: 10 };

export const json = (status, body, headers) => ({
  status,
  ok: status < 300,
  headers: new Headers(headers),
  json: async () => body ?? JSON.parse("<html>"),
});

export function network(t, options = {}) {
  t.mock.timers.enable({ apis: ["setTimeout", "Date"] });
  const items = new Map();
  const net = {
    requests: [],
    sockets: [],
    events: [],
    saved: () => JSON.parse(items.get("waiting-room:q1")),
    answer: ({ method }) =>
      method === "POST" ? json(201, { ...TICKET, ticketToken: "secret" }) : json(200, TICKET),
    async pass(seconds) {
      for (let step = 0; step <= seconds * 4; step++) {
        if (step) t.mock.timers.tick(250);
        await new Promise(setImmediate);
      }
    },
    newRoom: () =>
      new WaitingRoom({
        baseUrl: "https://queue.test/",
        queueId: "q1",
        publishableKey: "wr_pk_1",
        // Asynchronous, as in React Native.
        storage: {
          getItem: async (key) => items.get(key) ?? null,
          setItem: async (key, value) => void items.set(key, value),
        },
        async fetch(url, request) {
          net.requests.push({ url, ...request, atMs: Date.now() });
          return net.answer(request);
        },
        WebSocket: class {
          sent = [];
          openedAtMs = Date.now();
          constructor(url) {
            this.url = url;
            net.sockets.push(this);
          }
          send(text) {
            this.sent.push(JSON.parse(text));
          }
          close() {
            this.closed = true;
          }
          say(message) {
            this.onmessage({ data: JSON.stringify(message) });
          }
          accept() {
            this.onopen();
            this.say({ type: "state", ...TICKET });
            return this;
          }
        },
        ...options,
      }),
  };
  net.room = net.newRoom();
  for (const name of ["ticket", "lost"]) net.room.on(name, () => net.events.push(name));
  t.after(() => net.room.stop());
  return net;
}
