// The page with its offers of a notification and a mail, for a tenant that has set either up.

import { closeDialog, openDialog } from "./dialogs.js";
import { watchers } from "./page.js";
import { element, settings } from "./settings.js";
import { browserStore, load, save } from "./storage.js";
import { canSubscribe, subscription } from "./subscription.js";

const KEY = "waiting-room:offers";
const MAX_REMEMBERED = 10;
const REQUEST_MS = 10000;

/** @type {Record<string, string>} */
const words = JSON.parse(element("offer-words").textContent ?? "");
const pushKey = canSubscribe ? element("offers").dataset.pushKey : "";
const [pushButton, mailButton] = [element("offer-push"), element("offer-mail")];
let [ticketId, news, isBusy] = ["", "", false];

/** @returns {string[]} Platforms by ticket. The address itself is not kept in the browser. */
const accepted = () => load(browserStore, KEY) ?? [];
/** @param {string} platform */
const has = (platform) => accepted().includes(`${ticketId} ${platform}`);

function draw() {
  pushButton.hidden = !pushKey || has("webpush");
  if (mailButton) write(mailButton, has("email") ? words.changeAddress : words.mailMe);
  const standing = has("email") ? words.mailOnEarlier : has("webpush") ? words.pushOn : "";
  write(element("offer-status"), news || standing);
}

/**
 * @param {HTMLElement} target
 * @param {string} text
 */
function write(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

/**
 * Tries once. The client would wait out a refusal for an hour, with the visitor left guessing.
 * @param {string} name
 * @param {{platform: string, token?: string, keys?: object}} device
 */
async function register(name, device) {
  const saved = load(browserStore, `waiting-room:${settings.queueId}`);
  const address = new URL(`../tickets/${ticketId}/devices/${name}`, location.href);
  const attempt = new AbortController();
  setTimeout(() => attempt.abort(), REQUEST_MS);
  const reply = await fetch(address.href, {
    method: "PUT",
    headers: { Authorization: `Bearer ${saved.ticketToken}`, "Content-Type": "application/json" },
    body: JSON.stringify({ ...device, locale: document.documentElement.lang }),
    signal: attempt.signal,
  });
  if (reply.status !== 204) throw await reply.json();
  const entries = [`${saved.ticketId} ${device.platform}`, ...accepted()];
  save(browserStore, KEY, entries.slice(0, MAX_REMEMBERED));
}

/** @param {() => Promise<void>} step */
async function once(step) {
  if (isBusy) return;
  isBusy = true;
  await step();
  isBusy = false;
  draw();
}

async function turnOnPush() {
  try {
    const made = (await subscription(pushKey ?? ""))?.toJSON();
    if (made?.keys) {
      // Each browser that follows the ticket is a device of its own.
      const name = `browser-${made.keys.p256dh.slice(1, 13)}`;
      await register(name, { platform: "webpush", token: made.endpoint, keys: made.keys });
    }
    news = made ? words.pushOn : words.pushBlocked;
  } catch {
    news = words.pushFailed;
  }
}

/** @param {string} address */
function faultOf(address) {
  const [name, domain, ...more] = address.split("@");
  if (!address) return words.empty;
  if (/\s/.test(address)) return words.space;
  if (domain === undefined || more.length) return words.at;
  if (!name) return words.name;
  const odd = /[^\w.#$&'*+/=?^`{|}~-]/u.exec(name) ?? /[^a-z\d.\u0080-\uffff-]/i.exec(domain);
  if (odd) return words.character.replace("{character}", () => odd[0]);
  if (/^\.|\.\.|\.@|@\.|\.$/.test(address)) return words.dot;
  return /\.[^.]{2,}$/.test(domain) ? "" : words.domain;
}

async function saveAddress() {
  const input = /** @type {HTMLInputElement} */ (element("mail-address"));
  const address = input.value.trim();
  // One name for every address, so that a correction voids the link sent to a mistyped one.
  const fault =
    faultOf(address) ||
    (await register("email", { platform: "email", token: address }).then(
      () => "",
      (error) => words[error.code] ?? words.failed,
    ));
  write(element("mail-fault"), fault);
  input.setAttribute("aria-invalid", String(Boolean(fault)));
  if (fault) return input.focus();
  news = words.mailOn.replace("{address}", () => address);
  closeDialog();
}

watchers.push((ticket) => {
  if ((ticket?.id ?? "") !== ticketId) [ticketId, news] = [ticket?.id ?? "", ""];
  draw();
});
pushButton.addEventListener("click", () => once(turnOnPush));
mailButton?.addEventListener("click", () => {
  openDialog("mail-dialog", "offer-mail");
  element("mail-address").focus();
});
element("mail-form")?.addEventListener("submit", (event) => {
  event.preventDefault();
  once(saveAddress);
});
