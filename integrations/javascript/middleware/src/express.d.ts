import type { Request, RequestHandler } from "express";

import type { Options, Session } from "./options.js";

export type { Options, Session };

declare global {
  namespace Express {
    interface Request {
      /** Null on an open path, on a held slot, and when the request was let in unchecked. */
      waitingRoom?: Session | null;
    }
  }
}

export function requireSession(options: Options<Request>): RequestHandler;
