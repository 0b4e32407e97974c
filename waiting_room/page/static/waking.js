// Tells when the page may have missed news: it was hidden, frozen, asleep or offline.

const TICK_MS = 1000;
const SLEPT_AFTER_MS = 5000;

export const isVisible = () => document.visibilityState === "visible";

/** @param {() => void} wake Also called when the page is hidden. */
export function onWaking(wake) {
  for (const event of ["visibilitychange", "resume"]) document.addEventListener(event, wake);
  for (const event of ["online", "offline"]) addEventListener(event, wake);
  addEventListener("pageshow", (event) => event.persisted && wake());
  // A laptop that was shut fires no event.
  let tickedAtMs = Date.now();
  setInterval(() => {
    if (isVisible() && Date.now() - tickedAtMs > SLEPT_AFTER_MS) wake();
    tickedAtMs = Date.now();
  }, TICK_MS);
}

/** @type {((value?: unknown) => void) | null} */
let releaseTab = null;

/**
 * Some browsers spare a background tab that holds a lock when they freeze or discard others.
 * @param {boolean} wanted
 */
export function keepTabAwake(wanted) {
  if (wanted && !releaseTab) {
    const released = new Promise((resolve) => {
      releaseTab = resolve;
    });
    // A browser that refuses storage refuses locks too.
    navigator.locks
      ?.request("waiting-room:awake", { mode: "shared" }, () => released)
      .catch(() => {});
  } else if (!wanted) {
    releaseTab?.();
    releaseTab = null;
  }
}
