// Which requests a queue's `openPaths` let past the guard.

/** These open only GET and HEAD. */
const DEFAULTS = ["/robots.txt", "/favicon.ico", "/.well-known/*"];
/** What a site might read as another path than the one that we matched. */
const AMBIGUOUS = /\/\.\.?(?:\/|$)|[\\;#]|[^!-~]|%(?:2[35ef]|3[bf]|5c|[01])/i;

/**
 * One character a byte.
 * @param {string} text
 */
const decoded = (text) =>
  text.replace(/%([\da-f]{2})/gi, (_, hex) => String.fromCharCode(Number.parseInt(hex, 16)));

/**
 * With no regular expression, which could backtrack without end over many stars.
 * @param {string[]} parts what stands between the stars
 * @param {string} path
 */
function matches([first, ...rest], path) {
  const last = rest.pop();
  if (last === undefined) return path === first;
  let end = first.length;
  for (const part of rest) {
    const start = path.indexOf(part, end);
    if (start < 0) return false;
    end = start + part.length;
  }
  return path.startsWith(first) && path.slice(end).endsWith(last);
}

export class OpenPaths {
  #patterns;

  /** @param {string[]} patterns */
  constructor(patterns) {
    this.#patterns = patterns.map((pattern) => ({
      parts: decoded(String.fromCharCode(...new TextEncoder().encode(pattern))).split("*"),
      opensWrites: !DEFAULTS.includes(pattern),
    }));
  }

  /** @param {{ isRead: boolean, path: string }} visit */
  opens({ isRead, path }) {
    const text = decoded(path);
    return (
      this.#patterns.some((each) => (isRead || each.opensWrites) && matches(each.parts, text)) &&
      !AMBIGUOUS.test(path)
    );
  }
}
