import type { FastifyReply, FastifyRequest } from "fastify";

import type { Options, Session } from "./options.js";

export type { Options, Session };

declare module "fastify" {
  interface FastifyRequest {
    /** Null on an open path, on a held slot, and when the request was let in unchecked. */
    waitingRoom?: Session | null;
  }
}

export function requireSession(
  options: Options<FastifyRequest>,
): (request: FastifyRequest, reply: FastifyReply) => Promise<unknown>;
