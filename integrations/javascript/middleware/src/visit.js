export const CODE_PARAMETER = "wr_code";
export const COOKIE_CHECK_PARAMETER = "wr_check";
export const COOKIE_PREFIX = "wr_session_";

const nameOf = (pair) => pair.split("=", 1)[0];

function cookie(header, name) {
  const pairs = header.split(";").map((pair) => pair.trim());
  return pairs.find((pair) => nameOf(pair) === name)?.slice(name.length + 1) ?? "";
}

/** The parts of a request that decide what happens to it. */
export class Visit {
  /** `target` is the path and query as they came over the wire. */
  constructor({ method, headers }, origin, target, queueId) {
    const [path, ...query] = target.split("?");
    this.method = method;
    this.origin = origin;
    this.path = path;
    this.pairs = query.join("?") ? query.join("?").split("&") : [];
    this.sessionHeader = headers["x-session-token"] ?? "";
    this.token = this.sessionHeader || cookie(headers.cookie ?? "", COOKIE_PREFIX + queueId);
    this.wantsPage = (headers.accept ?? "").includes("text/html") && !this.sessionHeader;
    // A code starts with its queue's id. Another queue's is left for a guard further in.
    const code = this.#step(CODE_PARAMETER);
    this.code = code?.includes(".") && !code.startsWith(`${queueId}.`) ? undefined : code;
    this.checksCookie = this.#step(COOKIE_CHECK_PARAMETER) !== undefined;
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
