import type { Options, Session } from "./options.js";

export type { Options, Session };

/** The guard calls `next` with the session, which may be null, or answers in its place. */
export function requireSession<R extends Request = Request>(
  options: Options<R>,
): (
  request: R,
  next: (session: Session | null) => Response | Promise<Response>,
) => Promise<Response>;
