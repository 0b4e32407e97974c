import { Guard } from "./guard.js";
import { incomingOf, setCookiesLast } from "./node-http.js";

/** Middleware that leaves the session in `request.waitingRoom`. */
export function requireSession(options) {
  const guard = new Guard(options);
  return (request, response, next) => {
    guard
      .check(request, incomingOf(request))
      .then(({ reply, session, cookies }) => {
        if (!reply) {
          request.waitingRoom = session;
          setCookiesLast(response, cookies);
          return next();
        }
        for (const [name, value] of reply.headers) {
          // Earlier middleware may have set cookies of its own.
          if (name === "set-cookie") response.append(name, value);
          else response.setHeader(name, value);
        }
        response.status(reply.status).end(reply.body);
      })
      .catch(next);
  };
}
