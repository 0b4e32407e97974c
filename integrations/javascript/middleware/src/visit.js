export const CODE_PARAMETER = "wr_code";
export const COOKIE_CHECK_PARAMETER = "wr_check";
export const COOKIE_PREFIX = "wr_session_";

const nameOf = (pair) => pair.split("=", 1)[0];

/** The parts of a request that decide what happens to it. */
export class Visit {
  /** `target` is the path and query as they came over the wire. */
  constructor({ method, headers }, origin, target) {
    const [path, ...query] = target.split("?");
    this.method = method;
    this.origin = origin;
    this.path = path;
    this.pairs = query.join("?") ? query.join("?").split("&") : [];
    this.sessionHeader = headers["x-session-token"] ?? "";
    this.cookies = headers.cookie ?? "";
    this.wantsPage = (headers.accept ?? "").includes("text/html") && !this.sessionHeader;
    this.code = this.#step(CODE_PARAMETER);
    this.checksCookie = this.#step(COOKIE_CHECK_PARAMETER) !== undefined;
  }

  token(queueId) {
    if (this.sessionHeader) return this.sessionHeader;
    const prefix = `${COOKIE_PREFIX}${queueId}=`;
    const cookies = this.cookies.split(";").map((cookie) => cookie.trim());
    return cookies.find((cookie) => cookie.startsWith(prefix))?.slice(prefix.length) ?? "";
  }

  /** Without our parameters. The site's own stay byte for byte. */
  cleanUrl(...added) {
    const ours = [CODE_PARAMETER, COOKIE_CHECK_PARAMETER];
    const pairs = [...this.pairs.filter((pair) => !ours.includes(nameOf(pair))), ...added];
    return this.origin + this.path + (pairs.length ? `?${pairs.join("&")}` : "");
  }

  /** The value of one of our own parameters, on a browser's way back from the line. */
  #step(parameter) {
    if (this.method !== "GET") return undefined;
    return this.pairs.findLast((pair) => nameOf(pair) === parameter)?.slice(parameter.length + 1);
  }
}
