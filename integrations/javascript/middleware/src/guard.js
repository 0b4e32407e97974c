// What to ask about a request and what to do with the answer. The way back from the line takes
// two redirects: ?wr_code=… becomes a cookie, then ?wr_check=1 finds out whether the browser kept
// it. Without that step, a browser that refuses cookies would go round for ever.

import { Client, NO_SESSION } from "./client.js";
import { explanation, keepToken, redirect } from "./replies.js";
import { Visit } from "./visit.js";
import { checkedOptions, QUEUE_ID } from "./options.js";

const CREDENTIAL = /^[\w.~+/=-]{1,4096}$/;

export class Guard {
  #options;
  #client;

  constructor(options) {
    this.#options = checkedOptions(options);
    this.#client = new Client(this.#options);
  }

  /** Gives { reply } to turn the request away, or { session }, which is null if unchecked. */
  async check(request, origin, target) {
    const { queue, siteUrl } = this.#options;
    const chosen = typeof queue === "function" ? await queue(request) : queue;
    // Only null means "no queue". Undefined is more often a misspelt parameter.
    if (chosen === null) return { session: null };

    const queueId = String(chosen ?? "");
    const visit = new Visit(request, siteUrl ?? origin, target, queueId);
    if (!QUEUE_ID.test(queueId)) return { reply: explanation(visit, 404, "not_found", queueId) };

    const answer = await this.#ask(request, visit, queueId);
    if (answer.session || (answer.outage && this.#options.failOpen)) {
      if (visit.code !== undefined || visit.checksCookie) {
        return { reply: redirect(visit.cleanUrl()) };
      }
      // A copy, so that a handler cannot change what is cached.
      return { session: answer.session ? { ...answer.session } : null };
    }
    if (answer.token) return { reply: keepToken(visit, queueId, answer.token) };
    if (answer.refused) return { reply: this.#refusal(visit, queueId, answer.refused) };
    return { reply: explanation(visit, 503, "unavailable", queueId) };
  }

  async #ask(request, visit, queueId) {
    const { subject, failOpen } = this.#options;
    if (visit.code !== undefined) {
      if (!CREDENTIAL.test(visit.code)) return NO_SESSION;
      return this.#client.exchangeCode(visit.code, queueId);
    }
    const { token } = visit;
    if (!CREDENTIAL.test(token)) return failOpen ? this.#client.checkQueue(queueId) : NO_SESSION;
    const pin = subject ? String((await subject(request)) ?? "") : null;
    if (pin === "") return { refused: "wrong_subject" };
    return this.#client.checkToken(token, queueId, pin);
  }

  #refusal(visit, queueId, reason) {
    const { publicUrl, refusalStatus } = this.#options;
    let page = `${publicUrl}/wait/${queueId}?returnTo=${encodeURIComponent(visit.cleanUrl())}`;
    if (visit.code !== undefined) {
      // The code is spent or late, but the cookie that it once gave may be good.
      if (visit.token) return redirect(visit.cleanUrl());
    } else if (visit.checksCookie) {
      if (reason === "wrong_subject") return explanation(visit, 403, reason, queueId);
      if (reason !== "session_ended") page += "&problem=cookies";
    } else if (!visit.wantsPage || !["GET", "HEAD"].includes(visit.method)) {
      // A redirect would drop a form's fields, and return by GET to an address for POST.
      return explanation(visit, refusalStatus, reason, queueId);
    }
    return redirect(page, { "x-waiting-room-reason": reason });
  }
}
