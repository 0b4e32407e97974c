export const COOKIE_PREFIX = "wr_session_";
export const CREDENTIAL = /^[\w.~+/=-]{1,4096}$/;

const CODE_PARAMETER = "wr_code";
const COOKIE_CHECK_PARAMETER = "wr_check";
const OUR_PARAMETERS = [CODE_PARAMETER, COOKIE_CHECK_PARAMETER, "wr_referrer"];
const MAX_REFERRER_LENGTH = 512;

/**
 * A request as its framework shows it. Text is as it came over the wire.
 * @typedef {object} Incoming
 * @property {string} method
 * @property {string} scheme
 * @property {string} host
 * @property {string} target The path and the query.
 * @property {(name: string) => string} header Empty if there is none.
 * @property {() => string | undefined} [address]
 */

/** @param {string} pair */
const nameOf = (pair) => pair.split("=", 1)[0];

/** @param {string} text */
export function escaped(text, characters = /[^!-~]/g) {
  return text.replace(characters, (character) => {
    const byte = Math.min(character.charCodeAt(0), 255);
    return `%${byte.toString(16).toUpperCase().padStart(2, "0")}`;
  });
}

/** The parts of a request that decide what happens to it. */
export class Visit {
  /**
   * @param {Incoming} incoming
   * @param {URL | null} site
   * @param {string} queueId
   */
  constructor({ method, scheme, host, target, header }, site, queueId) {
    // Node leaves the origin in the target of a request that names it.
    const [path, ...query] = escaped(target.replace(/^(?:\w+:\/\/[^/?]*)?\/?/, "/")).split("?");
    // In a host, these would move the start of the path that the gate sees.
    const plainHost = escaped(host, /[/?#\\]|[^!-~]/g);
    this.method = method;
    this.header = header;
    this.queueId = queueId;
    this.origin = site?.origin ?? `${scheme === "https" ? "https" : "http"}://${plainHost}`;
    this.path = (site?.pathname.replace(/\/$/, "") ?? "") + path;
    this.query = query.join("?");
    this.pairs = this.query ? this.query.split("&") : [];
    this.sessionHeader = header("x-session-token");
    this.cookies = header("cookie")
      .split(";")
      .map((pair) => pair.trim())
      .filter((pair) => pair.startsWith(COOKIE_PREFIX));
    const own = `${COOKIE_PREFIX}${queueId}=`;
    /** The oldest first. After a change of `cookieDomain`, a browser has two for a while. */
    this.cookieTokens = this.cookies
      .filter((pair) => pair.startsWith(own))
      .slice(-2)
      .map((pair) => pair.slice(own.length));
    this.token = this.sessionHeader || (this.cookieTokens.at(-1) ?? "");
    this.isRead = method === "GET" || method === "HEAD";
    this.wantsPage = header("accept").includes("text/html") && !this.sessionHeader;
    // A code starts with its queue's id. Another queue's is left for a guard further in.
    const code = this.#step(CODE_PARAMETER);
    this.hasCode = code !== undefined && (!code.includes(".") || code.startsWith(`${queueId}.`));
    this.isOnTheWayBack = this.hasCode || this.#step(COOKIE_CHECK_PARAMETER) !== undefined;
  }

  /** A person's browser that opens a page, with nothing that could let it in. */
  get isNewcomer() {
    return (
      !(this.token || this.isOnTheWayBack) &&
      this.isRead &&
      this.wantsPage &&
      ["", "navigate"].includes(this.header("sec-fetch-mode")) &&
      !this.header("hx-request") &&
      !/bot|spider|slurp|google/i.test(this.header("user-agent"))
    );
  }

  /** Without our parameters. The site's own stay byte for byte. */
  get cleanUrl() {
    const pairs = this.pairs.filter((pair) => !OUR_PARAMETERS.includes(nameOf(pair)));
    return this.origin + this.path + (pairs.length ? `?${pairs.join("&")}` : "");
  }

  /**
   * The line, and from there this page.
   * @param {string} publicUrl
   */
  waitingPage(publicUrl) {
    const page = `${publicUrl}/wait/${this.queueId}?returnTo=${encodeURIComponent(this.cleanUrl)}`;
    const whole = this.header("referer");
    const referrer = whole.length > MAX_REFERRER_LENGTH ? whole.split("?")[0] : whole;
    const isKept =
      referrer.length <= MAX_REFERRER_LENGTH &&
      /^(?:https?|android-app):\/\/[!-~]+$/.test(referrer) &&
      ![this.origin, publicUrl].some((ours) => referrer.startsWith(`${ours}/`));
    return isKept ? `${page}&referrer=${encodeURIComponent(referrer)}` : page;
  }

  /**
   * The value of one of our own parameters, on a browser's way back from the line.
   * @param {string} parameter
   */
  #step(parameter) {
    if (this.method !== "GET") return undefined;
    const pairs = this.pairs.filter((pair) => nameOf(pair) === parameter);
    return pairs.at(-1)?.slice(parameter.length + 1);
  }
}
