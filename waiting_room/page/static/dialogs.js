// Questions that take the card's place. Browsers of 2020 have no <dialog>.

import { element, settings } from "./settings.js";
import { phrase, timeOfDay } from "./words.js";

/** @type {{dialog: HTMLElement, opener: HTMLElement} | null} */
let open = null;

/**
 * @param {string} id
 * @param {string} openerId
 */
export function openDialog(id, openerId) {
  open = { dialog: element(id), opener: element(openerId) };
  element("card").hidden = true;
  open.dialog.hidden = false;
  /** @type {HTMLElement} */ (open.dialog.querySelector("[data-closes]")).focus();
}

export function closeDialog() {
  if (!open) return;
  open.dialog.hidden = true;
  element("card").hidden = false;
  open.opener.focus();
  open = null;
}

for (const button of document.querySelectorAll("[data-closes]")) {
  button.addEventListener("click", closeDialog);
}
addEventListener("keydown", (event) => event.key === "Escape" && closeDialog());

const link = /** @type {HTMLInputElement} */ (element("transfer-link"));
const TRANSFER_MS = 10 * 60 * 1000;
let expiry = 0;

/** @param {Promise<import("./client/index.js").Transfer>} coming */
export async function showTransfer(coming) {
  const status = element("transfer-status");
  clearTimeout(expiry);
  element("transfer-ready").hidden = true;
  status.textContent = phrase("makingLink");
  openDialog("transfer-dialog", "transfer");
  const transfer = await coming.catch(() => null);
  if (!transfer) {
    status.textContent = settings.screens.failed.text;
    return;
  }
  link.value = transfer.url;
  element("transfer-code").setAttribute("src", transfer.qrCode);
  element("transfer-ready").hidden = false;
  status.textContent = phrase("worksUntil", { time: timeOfDay(transfer.expiresAt) });
  expiry = setTimeout(() => open?.dialog.contains(link) && closeDialog(), TRANSFER_MS);
}

element("copy").addEventListener("click", () => {
  link.focus();
  link.setSelectionRange(0, link.value.length);
  // The Clipboard API is missing on plain HTTP, and refused in many WebViews.
  if (document.execCommand("copy")) element("transfer-status").textContent = phrase("copied");
});
