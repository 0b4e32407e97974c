// Numbers, lengths of time and moments, as people read them.

export const NONE = "–";
export const ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;
export const UNIT_SECONDS = { d: 86_400, h: 3600, min: 60, s: 1 };

const withZone = { hour: "2-digit", minute: "2-digit", second: "2-digit", timeZoneName: "short" };
const clockFormat = new Intl.DateTimeFormat(undefined, withZone);
const momentFormat = new Intl.DateTimeFormat(undefined, {
  day: "numeric",
  month: "short",
  year: "numeric",
  ...withZone,
});

export const clock = (at) => clockFormat.format(new Date(at));
export const moment = (at) => (at ? momentFormat.format(new Date(at)) : NONE);
export const number = (value) => (value == null ? NONE : Math.round(value).toLocaleString());
export const counted = (count, one, many = `${one}s`) =>
  `${number(count)} ${count === 1 ? one : many}`;
export const people = (count) => counted(count, "person", "people");
export const percent = (part, whole) => (whole ? `${((100 * part) / whole).toFixed(1)}%` : NONE);

/** Such as "1 h 30 min", with the largest `units` units. */
export function duration(seconds, units = 2) {
  if (seconds == null) return NONE;
  let rest = Math.round(seconds);
  const parts = Object.entries(UNIT_SECONDS).map(([unit, size]) => {
    const count = Math.floor(rest / size);
    rest -= count * size;
    return count ? `${count} ${unit}` : null;
  });
  const first = parts.findIndex(Boolean);
  return first < 0 ? "0 s" : parts.slice(first, first + units).filter(Boolean).join(" ");
}

/** For a figure that changes all the time, and in which seconds soon stop mattering. */
export const roughly = (seconds) => duration(seconds >= 600 ? Math.round(seconds / 60) * 60 : seconds);

/** "sold_out" and "soldOut" both become "Sold out". */
export function words(name) {
  const text = name.replace(/([a-z])([A-Z])/g, "$1 $2").replace(/[_.]/g, " ").toLowerCase();
  return text.charAt(0).toUpperCase() + text.slice(1);
}
