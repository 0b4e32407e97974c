// Draws a screen. Everything reaches the page as text, never as markup.

export const settings = JSON.parse(document.getElementById("settings").textContent);

const ANNOUNCE_PLACE_EVERY_MS = 60_000;
const JOINS_AGAIN = ["reopened", "expired", "session_expired", "completed", "left", "removed"];
const RETRIES = ["storage", "cookies", "turned_away", "failed"];
const LEADS_BACK = ["sold_out", "closed", "completed", "left", "sign_in", "bad_link"];

const element = (id) => document.getElementById(id);
const heading = document.title;
const { screens, phrases } = settings;

// The browser's own variant of the page's language, for its clock and its separators.
const language = document.documentElement.lang;
const locale = navigator.languages.find((tag) => tag.split("-")[0] === language) ?? language;
const number = new Intl.NumberFormat(locale).format;
const amount = (value, unit) =>
  new Intl.NumberFormat(locale, { style: "unit", unit, unitDisplay: "short" }).format(value);

let shown = { screen: "joining", message: null, announcedAtMs: 0, position: null };
let countdownTimer;

export function onPress(id, action) {
  element(id).addEventListener("click", action);
}

onPress("leave", () => element("confirm").showModal());

/**
 * `facts` may hold the `ticket`, the `firstPosition` it had, the operator's `message`, `opensAt`
 * with `nowMs()` for a countdown, and `canEnter`.
 */
export function show(screen, facts = {}) {
  const { ticket, message = null } = facts;
  const { icon, title, text } = screens[screen];
  const waiting = ticket?.status === "waiting";
  const position = waiting ? ticket.position : null;

  document.body.dataset.screen = screen;
  for (const svg of document.querySelectorAll("[data-icon]")) {
    svg.toggleAttribute("hidden", svg.dataset.icon !== icon);
  }
  write({ title, text, message, reference: ticket?.id });
  reveal({
    place: position,
    countdown: facts.opensAt,
    turn: screen === "admitted",
    notice: message,
    stub: waiting,
    enter: facts.canEnter,
    join: JOINS_AGAIN.includes(screen),
    retry: RETRIES.includes(screen),
    site: LEADS_BACK.includes(screen),
  });
  if (!waiting && element("confirm").open) element("confirm").close();
  if (position) drawPlace(screen, ticket, facts.firstPosition);
  if (screen === "admitted") drawTurn(ticket);
  clearTimeout(countdownTimer);
  if (facts.opensAt) drawCountdown(Date.parse(facts.opensAt), facts.nowMs);

  const lead = screen === "waiting" && position ? number(position) : title;
  document.title = `${lead} · ${heading}`;
  announce(screen, position, message);
}

function write(texts) {
  for (const [id, text] of Object.entries(texts)) {
    // Writing the same text again would drop a selection, and a screen reader's place.
    if (element(id).textContent !== (text ?? "")) element(id).textContent = text;
  }
}

function reveal(parts) {
  const focused = document.activeElement;
  for (const [id, visible] of Object.entries(parts)) element(id)?.toggleAttribute("hidden", !visible);
  if (focused?.closest("[hidden]")) element("title").focus();
}

function drawPlace(screen, { position, waiting, estimatedWaitSeconds }, firstPosition) {
  const percent = Math.round(100 * (1 - position / Math.max(firstPosition, position)));
  write({
    position: number(position),
    waiting: number(waiting),
    estimate: estimate(screen === "waiting" ? estimatedWaitSeconds : null),
  });
  element("progress").setAttribute("aria-valuenow", percent);
  element("progress").firstElementChild.style.width = `${percent}%`;
}

function estimate(seconds) {
  if (seconds === null) return phrases.unknown;
  if (seconds < 60) return `< ${amount(1, "minute")}`;
  // Coarser as it grows: it is a guess, and should not twitch.
  const step = seconds < 1200 ? 1 : 5;
  const total = Math.ceil(seconds / 60 / step) * step;
  const [hours, minutes] = [Math.floor(total / 60), total % 60];
  return [hours && amount(hours, "hour"), minutes && amount(minutes, "minute")]
    .filter(Boolean)
    .join(" ");
}

function drawTurn({ label, claimBy, sessionExpiresAt }) {
  const time = new Date(claimBy ?? sessionExpiresAt).toLocaleTimeString(locale, {
    timeStyle: "short",
  });
  write({ label, deadline: phrases.heldUntil.replace("{time}", time) });
}

function drawCountdown(opensAtMs, nowMs) {
  const leftMs = Math.max(opensAtMs - nowMs(), 0);
  const left = Math.ceil(leftMs / 1000);
  const twoDigits = (value) => String(Math.floor(value)).padStart(2, "0");
  write({
    days: twoDigits(left / 86_400),
    hours: twoDigits((left / 3600) % 24),
    minutes: twoDigits((left / 60) % 60),
    seconds: twoDigits(left % 60),
    "opens-at": new Date(opensAtMs).toLocaleString(locale, {
      weekday: "short",
      day: "numeric",
      month: "long",
      hour: "numeric",
      minute: "2-digit",
    }),
  });
  reveal({ "days-tile": left >= 86_400 });
  if (leftMs) countdownTimer = setTimeout(drawCountdown, leftMs % 1000 || 1000, opensAtMs, nowMs);
}

/** Tells a screen reader of a new screen or message at once, and of the place once a minute. */
function announce(screen, position, message) {
  const changed = screen !== shown.screen;
  const moved =
    position !== shown.position && Date.now() - shown.announcedAtMs > ANNOUNCE_PLACE_EVERY_MS;
  const news = [
    changed && `${screens[screen].title}. ${screens[screen].text}`,
    changed && screen === "admitted" && element("label").textContent,
    position && (changed || moved) && `${element("position-caption").textContent}: ${position}.`,
    message !== shown.message && message,
  ].filter(Boolean);
  shown = { ...shown, screen, message };
  if (!news.length) return;
  shown = { ...shown, position, announcedAtMs: Date.now() };
  element("announcer").textContent = news.join(" ");
}
