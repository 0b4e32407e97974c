/** The reply of `GET /access`. */
export interface Session {
  ticketId: string;
  queueId: string;
  tenantId: string;
  subject: string | null;
  sessionExpiresAt: string;
}

type PerRequest<Request, Value> = (request: Request) => Value | Promise<Value>;

export interface Options<Request> {
  /** Where this server reaches the waiting room. */
  url: string;
  /** A queue's id, or a function that picks one. Null lets the request in unchecked. */
  queue: string | PerRequest<Request, string | null>;
  /** The signed-in user, who must be the ticket's subject. Without one, the request is refused. */
  subject?: PerRequest<Request, string | number | null | undefined>;
  /** Lets visitors enter an always-on queue with no trip through the line. */
  siteKey?: string;
  /** The visitor's address, for an always-on queue. By default the framework's. */
  clientAddress?: PerRequest<Request, string | null | undefined>;
  /** Where browsers reach the waiting room. By default `url`. */
  publicUrl?: string;
  /** This site's origin. By default the request's. */
  siteUrl?: string;
  /** By default 401. */
  refusalStatus?: number;
  /** Let everyone in while the waiting room is down. By default false. */
  failOpen?: boolean;
  /** By default 1,000. */
  timeoutMs?: number;
  /** The most answers kept. By default 10,000. */
  cacheSize?: number;
  /** Hears of each failed call. By default `console.warn`. */
  onError?: (error: Error) => void;
}

type MayBeMissing = "subject" | "clientAddress" | "siteUrl";

export type CheckedOptions<Request> = Required<Omit<Options<Request>, MayBeMissing>> &
  Pick<Options<Request>, MayBeMissing>;

export const QUEUE_ID: RegExp;
export function checkedOptions<Request>(options: Options<Request>): CheckedOptions<Request>;
