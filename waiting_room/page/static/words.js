// Numbers, times and lengths of time, in the page's language.

import { settings } from "./settings.js";

/** @typedef {"second" | "minute" | "hour" | "day"} Unit */
/** @typedef {[number, Unit]} Amount */

const SECONDS_IN = { second: 1, minute: 60, hour: 3600, day: 86400 };

// The browser's own variant of the page's language, for its clock and its separators.
const language = document.documentElement.lang;
const variants = navigator.languages.filter((tag) => /^[a-z]{2}-[A-Z]{2}$/.test(tag));
const locale = variants.find((tag) => tag.startsWith(language)) ?? language;
const plurals = new Intl.PluralRules(language);

export const number = new Intl.NumberFormat(locale).format;

/**
 * @param {string} name
 * @param {Record<string, string>} values
 */
export function phrase(name, values = {}) {
  return settings.phrases[name].replace(/{(\w+)}/g, (_, key) => values[key]);
}

/**
 * @param {number} count
 * @param {Unit} unit
 */
export function unitWord(count, unit) {
  const forms = settings.units[unit];
  return forms[plurals.select(count)] ?? forms.other;
}

/** @param {Amount} amount */
const spelled = ([count, unit]) => `${number(count)} ${unitWord(count, unit)}`;

/** @param {string} time */
export function timeOfDay(time) {
  return new Date(time).toLocaleTimeString(locale, { hour: "numeric", minute: "2-digit" });
}

/** @param {string} time */
export function dayAndTime(time) {
  return new Date(time).toLocaleString(locale, {
    weekday: "short",
    day: "numeric",
    month: "long",
    hour: "numeric",
    minute: "2-digit",
  });
}

/**
 * A time limit, which is never overstated.
 * @param {number} seconds
 */
export function timeLimit(seconds) {
  /** @type {Unit[]} */
  const units = ["day", "hour", "minute"];
  const fits = (/** @type {Unit} */ unit) =>
    seconds % SECONDS_IN[unit] === 0 || seconds > 3 * SECONDS_IN[unit];
  const unit = units.find(fits) ?? "second";
  return spelled([Math.floor(seconds / SECONDS_IN[unit]), unit]);
}

/**
 * Coarser as it grows: it is a guess, and should not twitch.
 * @param {number} seconds
 * @param {(value: number) => number} round
 * @returns {Amount}
 */
function roughly(seconds, round) {
  const minutes = seconds / 60;
  if (minutes > 48 * 60) return [round(seconds / SECONDS_IN.day), "day"];
  if (minutes > 120) return [round(minutes / 60), "hour"];
  const step = minutes <= 10 ? 1 : minutes <= 60 ? 5 : 10;
  const rounded = round(minutes / step) * step;
  return rounded && rounded % 60 === 0 ? [rounded / 60, "hour"] : [rounded, "minute"];
}

/**
 * The range is rounded outwards, so that it holds whatever the service's own range holds.
 * @param {Pick<import("./screen.js").Ticket, "waitRangeSeconds" | "estimatedWaitSeconds">} ticket
 */
export function expectedWait({ waitRangeSeconds: range, estimatedWaitSeconds: estimate }) {
  const longest = range ? range[1] : estimate;
  if (longest === null) return phrase("unknown");
  if (longest < 60) return phrase("underAMinute");
  const high = roughly(longest, Math.ceil);
  const low = range ? roughly(range[0], Math.floor) : high;
  if (low[0] === 0) return phrase("upTo", { duration: spelled(high) });
  if (spelled(low) === spelled(high)) return phrase("about", { duration: spelled(high) });
  const from = low[1] === high[1] ? number(low[0]) : spelled(low);
  return phrase("between", { low: from, high: spelled(high) });
}
