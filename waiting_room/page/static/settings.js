// What the service wrote into the page. See `_settings` in rendering.py.

/**
 * @typedef {object} Settings
 * @property {string} queueId
 * @property {import("./screen.js").Queue} queue As it was a few seconds ago.
 * @property {string | null} returnUrl For a visitor who came with no `returnTo`.
 * @property {string | null} preview
 * @property {Record<string, {icon: string, title: string, text: string}>} screens
 * @property {Record<string, string>} phrases
 * @property {Record<string, Record<string, string>>} units Each one's word, by plural category.
 */

/** @param {string} id */
export const element = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @type {Settings} */
export const settings = JSON.parse(element("settings").textContent ?? "");
