// Drops the second half of a double click or a double Enter, anywhere on the page.
// Guarding each button would not do: the first press may put another one under the pointer.

const DOUBLE_PRESS_MS = 500;
const DRIFT_PIXELS = 12;

/** @type {{ control: Element, event: MouseEvent, at: number } | null} */
let lastPress = null;

/** Lets the next press through, however soon it comes. */
export function forgetPress() {
  lastPress = null;
}

/** @param {Event} event */
const controlOf = ({ target }) => (target instanceof Element ? target.closest("button, a") : null);

/** @param {MouseEvent} event */
function isRepeat(event) {
  if (!lastPress || event.timeStamp - lastPress.at > DOUBLE_PRESS_MS) return false;
  // Enter and Space make a click too, which has no count and no place.
  if (event.detail === 0 || controlOf(event) === lastPress.control) return true;
  const { clientX, clientY } = lastPress.event;
  return Math.hypot(event.clientX - clientX, event.clientY - clientY) <= DRIFT_PIXELS;
}

/** @param {MouseEvent} event */
function onClick(event) {
  if (lastPress && isRepeat(event)) {
    lastPress.at = event.timeStamp;
    event.preventDefault();
    event.stopPropagation();
    return;
  }
  const control = controlOf(event);
  const isGuarded = control && !control.closest("[data-repeatable]");
  lastPress = isGuarded ? { control, event, at: event.timeStamp } : null;
}

/** @param {KeyboardEvent} event */
function onKeyDown(event) {
  if (event.key !== "Enter" && event.key !== " ") forgetPress();
  const isHeldEnter = event.key === "Enter" && event.repeat;
  if (isHeldEnter && !(event.target instanceof HTMLTextAreaElement)) event.preventDefault();
}

export function dropDoublePresses() {
  addEventListener("click", onClick, true);
  addEventListener("keydown", onKeyDown, true);
  addEventListener("input", forgetPress, true);
  // A list of choices opens, and the focus moves, before there is a click.
  addEventListener("mousedown", (event) => isRepeat(event) && event.preventDefault(), true);
}
