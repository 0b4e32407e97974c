import { Guard } from "./guard.js";

/** An `onRequest` or `preHandler` hook that leaves the session in `request.waitingRoom`. */
export function requireSession(options) {
  const guard = new Guard(options);
  return async (request, response) => {
    const origin = `${request.protocol}://${request.host}`;
    const { reply, session } = await guard.check(request, origin, request.originalUrl);
    if (reply) return response.code(reply.status).headers(reply.headers).send(reply.body);
    request.waitingRoom = session;
  };
}
