// Where the page keeps things: in Web Storage or, for a WebView that has none, in cookies.

/** @typedef {Pick<Storage, "getItem" | "setItem" | "removeItem">} Store */

const PROBE = "waiting-room:probe";
// A cookie is written again whenever its ticket changes status.
const COOKIE_SECONDS = 7 * 24 * 3600;

/**
 * @param {string} key
 * @param {string} value
 * @param {number} seconds
 */
function setCookie(key, value, seconds) {
  const pair = [key, value].map(encodeURIComponent).join("=");
  const secure = location.protocol === "https:" ? "; Secure" : "";
  // The path keeps it to this one queue's page.
  // biome-ignore lint/suspicious/noDocumentCookie: such WebViews have no Cookie Store either
  document.cookie = `${pair}; Max-Age=${seconds}; Path=${location.pathname}; SameSite=Lax${secure}`;
}

/** @type {Store} */
const cookies = {
  getItem(key) {
    const start = `${encodeURIComponent(key)}=`;
    const found = document.cookie.split("; ").find((cookie) => cookie.startsWith(start));
    return found ? decodeURIComponent(found.slice(start.length)) : null;
  },
  setItem: (key, value) => setCookie(key, value, COOKIE_SECONDS),
  removeItem: (key) => setCookie(key, "", 0),
};

/** @param {() => Store} open */
function ifItWorks(open) {
  try {
    const store = open();
    // As long as a ticket's record, since storage may be all but full.
    store.setItem(PROBE, "1".repeat(1000));
    const works = store.getItem(PROBE) !== null;
    store.removeItem(PROBE);
    return works ? store : null;
  } catch {
    return null;
  }
}

/** Null if the browser lets the page remember nothing. */
export const browserStore = ifItWorks(() => localStorage) ?? ifItWorks(() => cookies);
export const tabStore = ifItWorks(() => sessionStorage) ?? browserStore;

/**
 * @param {Store | null} store
 * @param {string} key
 */
export function load(store, key) {
  try {
    return JSON.parse(store?.getItem(key) ?? "null");
  } catch {
    return null;
  }
}

/**
 * For what the page can do without, so a refusal is ignored.
 * @param {Store | null} store
 * @param {string} key
 * @param {unknown} value
 */
export function save(store, key, value) {
  try {
    store?.setItem(key, JSON.stringify(value));
  } catch {}
}
