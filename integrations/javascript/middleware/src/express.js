import { Guard } from "./guard.js";

/** Middleware that leaves the session in `request.waitingRoom`. */
export function requireSession(options) {
  const guard = new Guard(options);
  return (request, response, next) => {
    guard
      .check(request, `${request.protocol}://${request.host}`, request.originalUrl)
      .then(({ reply, session }) => {
        if (!reply) {
          request.waitingRoom = session;
          return next();
        }
        for (const [name, value] of Object.entries(reply.headers)) {
          // Earlier middleware may have set cookies of its own.
          if (name === "set-cookie") response.append(name, value);
          else response.setHeader(name, value);
        }
        response.status(reply.status).end(reply.body);
      })
      .catch(next);
  };
}
