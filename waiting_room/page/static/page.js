// A visitor's way through the page: wait for the opening, join, follow the ticket, go back.

import { WaitingRoom, isLive } from "./client/index.js";
import { firstPosition, forgetReturns, mayReturn, storageWorks } from "./memory.js";
import { onPress, settings, show } from "./view.js";

const STATUS_EVERY_MS = 30_000;
// Spreads the crowd that a countdown releases.
const OPENING_SPREAD_MS = 2000;
const NEW_KEY_AFTER_MS = 10_000;
const LOOK_AGAIN_REFUSALS = ["queue_not_open", "queue_closed"];
const SIGN_IN_REFUSALS = ["invalid_identity", "forbidden"];
const BAD_LINK_REFUSALS = ["invalid_credentials", "not_found", "wrong_queue", "forbidden"];

const query = new URLSearchParams(location.search);
const askedFor = query.get("returnTo") || settings.site;
const handed = new URLSearchParams(location.hash.slice(1));
// By the id's start alone, so that a link which was cut short is still known as one of ours.
const isHandover = /^t[0-9a-f]{16}/.test(handed.get("ticket"));
// No server sees a fragment, but a browser carries the site's own along its redirect to here.
const sitesFragment = isHandover ? "" : location.hash;
const returnTo = askedFor && (askedFor.includes("#") ? askedFor : askedFor + sitesFragment);

const room = new WaitingRoom({
  baseUrl: new URL("..", location.href),
  queueId: settings.queueId,
  publishableKey: settings.publishableKey,
  retryForSeconds: Infinity,
});

let queue = null;
let clockOffsetMs = 0;
let nextLook;
let returning = false;
let halted = false;
let releaseTab = null;

const nowMs = () => Date.now() + clockOffsetMs;
const jittered = (ms) => ms * (0.5 + Math.random());

function attempt(step) {
  clearTimeout(nextLook);
  step().catch((error) => {
    if (error.code === "stopped") return;
    halt("failed");
    console.error(error);
  });
}

function lookAgain(ms, step) {
  clearTimeout(nextLook);
  nextLook = setTimeout(attempt, ms, step);
}

function halt(screen) {
  halted = true;
  room.stop();
  clearTimeout(nextLook);
  show(screen);
}

async function readQueue() {
  queue = await room.status();
  // The countdown runs on the service's clock, since a visitor's may be minutes off.
  clockOffsetMs = Date.parse(queue.serverTime) - Date.now();
}

async function start() {
  if (!storageWorks()) return show("storage");
  if (query.get("problem") === "cookies") return show("cookies");
  if (isHandover) return adopt();
  if (!(await room.resume())) await join();
}

async function adopt() {
  let ticket = null;
  try {
    ticket = await room.adopt({ ticketId: handed.get("ticket"), ticketToken: handed.get("token") });
  } catch (error) {
    if (!BAD_LINK_REFUSALS.includes(error.code)) throw error;
  }
  // Out of the address bar, from where it would be shared along with the link.
  history.replaceState(null, "", location.pathname + location.search);
  if (!ticket && !(await room.resume())) show("bad_link");
}

async function join() {
  await readQueue();
  if (queue.status === "closed") return showClosed(queue.closedReason);
  if (queue.joinPolicy !== "anonymous" || !settings.publishableKey) return show("sign_in");
  if (queue.status === "scheduled") return awaitOpening();
  try {
    show("joining");
    await room.join();
  } catch (error) {
    if (SIGN_IN_REFUSALS.includes(error.code)) return show("sign_in");
    if (LOOK_AGAIN_REFUSALS.includes(error.code)) return lookAgain(jittered(2000), join);
    if (error.code === "invalid_credentials") return fetchNewKey();
    if (error.code !== "queue_full") throw error;
    show("full", { message: queue.message });
    lookAgain(jittered(STATUS_EVERY_MS), join);
  }
}

/** The key came with the page, and may be revoked during a countdown that nobody is watching. */
function fetchNewKey() {
  show("reconnecting");
  lookAgain(jittered(NEW_KEY_AFTER_MS), async () => location.reload());
}

function awaitOpening() {
  const opensAt = queue.preQueueOpensAt ?? queue.opensAt;
  show("scheduled", { opensAt, nowMs, message: queue.message });
  const untilOpenMs = Math.max(Date.parse(opensAt) - nowMs(), 0);
  const joinInMs = untilOpenMs + Math.random() * OPENING_SPREAD_MS;
  // A look begun just before the opening could end after it, and a late one would cost places.
  lookAgain(untilOpenMs < 1.5 * STATUS_EVERY_MS ? joinInMs : jittered(STATUS_EVERY_MS), join);
}

function showClosed(reason) {
  show(reason === "sold_out" ? "sold_out" : "closed", { message: queue?.message });
  lookAgain(jittered(2 * STATUS_EVERY_MS), () => checkClosed(reason));
}

async function checkClosed(reason) {
  await readQueue();
  if (queue.status === "closed") showClosed(queue.closedReason ?? reason);
  // Not by itself: a forgotten tab would take a turn from someone who is there.
  else show("reopened", { message: queue.message });
}

function drawTicket() {
  const { ticket } = room;
  keepTabAwake(isLive(ticket));
  // News that was already on its way must not paint over the reason for a halt.
  if (!ticket || halted) return;
  if (ticket.status === "waiting") drawWaiting(ticket);
  else if (ticket.status === "admitted") drawAdmitted(ticket);
  else drawEnded(ticket);
}

function drawWaiting(ticket) {
  const screen = waitingScreen(ticket);
  const facts = { ticket, message: ticket.message };
  if (ticket.position) facts.firstPosition = firstPosition(ticket);
  if (screen === "prequeue") Object.assign(facts, { opensAt: queue?.opensAt, nowMs });
  show(screen, facts);
  if (screen === "prequeue") lookAgain(queue ? jittered(STATUS_EVERY_MS) : 0, refreshCountdown);
}

function waitingScreen({ queueStatus, position }) {
  if (room.connection === "reconnecting") return "reconnecting";
  if (queueStatus === "paused") return "paused";
  return position ? "waiting" : "prequeue";
}

/** A ticket does not say when its queue opens, and the operator may move the time. */
async function refreshCountdown() {
  await readQueue();
  if (room.ticket?.status === "waiting") drawTicket();
}

function drawAdmitted(ticket) {
  show("admitted", { ticket, message: ticket.message, canEnter: Boolean(returnTo) });
  if (!returnTo || returning) return;
  returning = true;
  if (mayReturn()) attempt(goBack);
  else halt("turned_away");
}

async function goBack() {
  try {
    // Replacing this page keeps the Back button from bouncing the visitor forward again.
    location.replace(await room.returnUrl(returnTo));
  } catch (error) {
    if (error.code !== "not_admitted" && error.code !== "session_ended") throw error;
    if (!(await room.resume())) return;
    // The admission was lost or has ended, and the next one may be here already.
    returning = false;
    drawTicket();
  }
}

function drawEnded({ status, reason, queueStatus, message }) {
  returning = false;
  clearTimeout(nextLook);
  if (status !== "cancelled") return show(status, { message });
  if (reason === "left") return show("left", { message });
  if (reason === "revoked" || reason === "superseded") return show("removed", { message });
  if (queueStatus !== "closed") return show("reopened", { message });
  queue = { ...queue, message };
  showClosed(reason);
}

/** Browsers freeze or discard idle background tabs, but spare one that holds a lock. */
function keepTabAwake(wanted) {
  if (wanted && !releaseTab) {
    const released = new Promise((resolve) => (releaseTab = resolve));
    navigator.locks?.request("waiting-room:awake", { mode: "shared" }, () => released);
  } else if (!wanted) {
    releaseTab?.();
    releaseTab = null;
  }
}

room.on("ticket", drawTicket);
room.on("connection", (state) => state !== "stopped" && drawTicket());
room.on("lost", () => halt("removed"));
room.on("retry", (error) => {
  if (!isLive(room.ticket)) show(error.code === "rate_limited" ? "busy" : "reconnecting");
});

onPress("enter", () => attempt(goBack));
onPress("join", () => {
  halted = returning = false;
  show("joining");
  attempt(join);
});
onPress("confirm-leave", () => attempt(() => room.leave()));
onPress("retry", () => {
  if (storageWorks()) forgetReturns();
  const address = new URL(location.href);
  address.searchParams.delete("problem");
  history.replaceState(null, "", address);
  location.reload();
});
// A link that differs only in its fragment does not load the page again.
addEventListener("hashchange", () => location.reload());

attempt(start);
