import { Guard } from "./guard.js";
import { incomingOf, setCookiesLast } from "./node-http.js";

/** An `onRequest` or `preHandler` hook that leaves the session in `request.waitingRoom`. */
export function requireSession(options) {
  const guard = new Guard(options);
  return async (request, response) => {
    const { reply, session, cookies } = await guard.check(request, incomingOf(request));
    if (reply) {
      for (const [name, value] of reply.headers) response.header(name, value);
      return response.code(reply.status).send(reply.body);
    }
    request.waitingRoom = session;
    setCookiesLast(response.raw, cookies);
  };
}
