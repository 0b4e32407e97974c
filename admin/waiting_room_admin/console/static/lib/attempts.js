// Changes that have had no answer. Trying one again sends the same Idempotency-Key, so that the
// service acts once.

import { readNote, writeNote } from "./notes.js";

/**
 * @typedef {object} Attempt
 * @property {string} key Its Idempotency-Key.
 * @property {number} at When it was first sent.
 * @property {unknown} body What was last sent.
 * @property {boolean} isEdited Whether another body has been sent with this key.
 */

/**
 * @param {string} action
 * @returns {Attempt | null}
 */
export const unansweredAttempt = (action) => readNote(`attempt ${action}`);

/**
 * Notes the attempt before it is sent, since the page may be gone when the answer comes.
 * @param {string} action
 * @param {unknown} body
 */
export function beginAttempt(action, body) {
  const earlier = unansweredAttempt(action);
  const differs = JSON.stringify(earlier?.body) !== JSON.stringify(body);
  /** @type {Attempt} */
  const attempt = {
    key: earlier?.key ?? crypto.getRandomValues(new Uint32Array(4)).join("-"),
    at: earlier?.at ?? Date.now(),
    body,
    isEdited: earlier !== null && (earlier.isEdited || differs),
  };
  writeNote(`attempt ${action}`, attempt);

  /** @param {Attempt | null} left */
  function leave(left) {
    // A slow answer must not settle the attempt that came after it.
    if (unansweredAttempt(action)?.key === attempt.key) writeNote(`attempt ${action}`, left);
  }
  return {
    ...attempt,
    isRetry: earlier !== null,
    settle: () => leave(null),
    /** A refusal says nothing of what became of an earlier try. */
    withdraw: () => leave(earlier),
  };
}
