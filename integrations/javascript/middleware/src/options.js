export const QUEUE_ID = /^[\w-]{1,64}$/;

/** Fills in the defaults. A mistake throws at start-up, with the option's name. */
export function checkedOptions({
  url,
  queue,
  subject,
  siteKey,
  clientAddress,
  publicUrl,
  siteUrl,
  refusalStatus = 401,
  failOpen = false,
  timeoutMs = 1000,
  cacheSize = 10_000,
  onError = (error) => console.warn(error.message),
  ...unknown
}) {
  if (typeof queue === "string") queue = queue.trim();
  const isQueueId = typeof queue === "string" && QUEUE_ID.test(queue);
  expect(!Object.keys(unknown).length, `unknown option ${Object.keys(unknown)[0]}`);
  expect(isQueueId || typeof queue === "function", "queue must be a queue's id or a function");
  expect(subject == null || typeof subject === "function", "subject must be a function");
  siteKey = String(siteKey ?? "").trim();
  expect(/^(wr_site_[!-~]+)?$/.test(siteKey), "siteKey must be a site key, as in wr_site_…");
  expect(!clientAddress || typeof clientAddress === "function", "clientAddress must be a function");
  expect(isWithin(refusalStatus, 400, 499), "refusalStatus must be a 4xx status");
  // The text "false", read from the environment, would otherwise switch it on.
  expect(typeof failOpen === "boolean", "failOpen must be true or false");
  expect(isWithin(timeoutMs, 1, 2 ** 31 - 1), "timeoutMs must be a whole number above 0");
  expect(isWithin(cacheSize, 0, Infinity), "cacheSize must be a whole number, 0 or more");
  return {
    url: address("url", url),
    publicUrl: address("publicUrl", publicUrl || url),
    siteUrl: siteUrl ? address("siteUrl", siteUrl) : null,
    ...{ queue, subject, siteKey, clientAddress },
    ...{ refusalStatus, failOpen, timeoutMs, cacheSize, onError },
  };
}

const isWithin = (value, least, most) => Number.isInteger(value) && value >= least && value <= most;

function expect(condition, message) {
  if (!condition) throw new TypeError(`requireSession: ${message}`);
}

function address(option, text) {
  const url = URL.canParse(text) ? new URL(text) : null;
  expect(/^https?:$/.test(url?.protocol), `${option} must start with https:// or http://`);
  const isPlain = url.href === url.origin + url.pathname;
  expect(isPlain, `${option} takes a host, port and path, with no user name, ? or #`);
  return url.href.replace(/\/+$/, "");
}
