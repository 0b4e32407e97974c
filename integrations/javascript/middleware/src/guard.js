// The service's gate decides. Only what must cost no call is decided here: a live session, an open
// path, a newcomer who has to join the line, and an outage.

import { Client } from "./client.js";
import { description } from "./gate.js";
import { checkedOptions, QUEUE_ID } from "./options.js";
import { noSuchQueue, replyOf, unavailable } from "./replies.js";
import { CREDENTIAL, Visit } from "./visit.js";

/** @import { Answer } from "./client.js" */
/** @import { Options } from "./options.js" */
/** @import { Incoming } from "./visit.js" */

/** @template Request */
export class Guard {
  #options;
  #client;
  #site;

  /** @param {Options<Request>} options */
  constructor(options, { sharesCalls = true } = {}) {
    this.#options = checkedOptions(options);
    this.#client = new Client(this.#options, sharesCalls);
    this.#site = this.#options.siteUrl ? new URL(this.#options.siteUrl) : null;
  }

  /**
   * Gives a `reply` to turn the request away, or else its `session` and any `cookies` to set.
   * @param {Request} request
   * @param {Incoming} incoming
   * @returns {Promise<Answer>}
   */
  async check(request, incoming) {
    const { queue, failOpen, publicUrl } = this.#options;
    const chosen = typeof queue === "function" ? await queue(request) : queue;
    // Only null means "no queue". Undefined is more often a misspelt parameter.
    if (chosen === null) return { session: null };
    const queueId = String(chosen ?? "");
    const visit = new Visit(incoming, this.#site, queueId);
    if (!QUEUE_ID.test(queueId)) return { reply: noSuchQueue(visit) };

    let status = this.#client.statusOf(queueId);
    let failure = null;
    // The line is no place to send anyone while the service is down.
    const mustBeSure = visit.isNewcomer && !status.alwaysOn && (failOpen || status.hasFailed);
    if (mustBeSure || performance.now() >= status.goodUntil) {
      failure = await this.#client.readStatus(queueId);
      status = this.#client.statusOf(queueId);
    }
    const isOpen = status.openPaths.opens(visit);
    if (isOpen && !visit.isOnTheWayBack) return { session: null };

    const reason = { "x-waiting-room-reason": "invalid_credentials" };
    const answer =
      visit.isNewcomer && !status.alwaysOn
        ? (failure ?? {
            reply: replyOf(302, { location: visit.waitingPage(publicUrl), ...reason }),
          })
        : await this.#ask(request, incoming, visit);
    if ((failOpen || isOpen) && isAnOutage(answer)) {
      const onwards = visit.isOnTheWayBack && replyOf(302, { location: visit.cleanUrl });
      return onwards ? { reply: onwards } : { session: null };
    }
    return answer.outage === undefined ? answer : { reply: unavailable(visit) };
  }

  /**
   * @param {Request} request
   * @param {Incoming} incoming
   * @param {Visit} visit
   * @returns {Promise<Answer>}
   */
  async #ask(request, incoming, visit) {
    const { subject, siteKey, clientAddress, publicUrl, refusalStatus, failOpen } = this.#options;
    const { queueId, token } = visit;
    const hasToken = CREDENTIAL.test(token) && !token.startsWith("hold.");
    // The function may count on a user, whom a request with no token need not have.
    const user = subject && token && !visit.hasCode ? await subject(request) : null;
    const pin = subject ? String(user ?? "") : null;
    if (hasToken && pin !== "" && !visit.isOnTheWayBack) {
      const answer = await this.#client.checkToken(token, queueId, pin);
      // A copy, so that a handler cannot change what is cached.
      if (answer) return answer.session ? { session: { ...answer.session } } : answer;
    }

    const address =
      siteKey && (await (clientAddress ? clientAddress(request) : incoming.address?.()));
    const headers = description(visit, address ?? "");
    if (!headers) return { reply: replyOf(414, {}) };
    headers["x-waiting-room-base"] = publicUrl;
    if (siteKey) headers["x-waiting-room-key"] = siteKey;
    const query = new URLSearchParams({ middleware: "true", redirect: "true" });
    if (pin !== null) query.set("subject", pin);
    if (refusalStatus !== 401) query.set("refusalStatus", String(refusalStatus));
    if (failOpen) query.set("failOpen", "true");
    const answer = await this.#client.askGate(queueId, query, headers);
    if (answer.outage && failOpen && !this.#client.statusOf(queueId).hasFailed) {
      // A flood of newcomers, or one odd request, must not be able to open the site.
      return (await this.#client.readStatus(queueId)) ?? { outage: false };
    }
    return answer;
  }
}

/** @param {Answer} answer */
function isAnOutage({ outage, reply }) {
  if (!reply) return outage;
  // A crawler's 503 is a refusal.
  const reason = Object.fromEntries(reply.headers)["x-waiting-room-reason"];
  return reply.status >= 500 && reason !== "line";
}
