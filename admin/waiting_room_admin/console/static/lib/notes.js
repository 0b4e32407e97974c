// What this browser tab must still know after another view or a reload.

const PREFIX = "waiting-room-console ";

/** Fires `change` whenever a note is written. */
export const notes = new EventTarget();

/** @param {string} name */
export const readNote = (name) => JSON.parse(sessionStorage.getItem(PREFIX + name) ?? "null");

/**
 * @param {string} name
 * @param {unknown} value Null removes the note.
 */
export function writeNote(name, value) {
  if (value === null) sessionStorage.removeItem(PREFIX + name);
  else sessionStorage.setItem(PREFIX + name, JSON.stringify(value));
  notes.dispatchEvent(new Event("change"));
}

export function clearNotes() {
  for (const name of Object.keys(sessionStorage)) {
    if (name.startsWith(PREFIX)) sessionStorage.removeItem(name);
  }
}
