// A double click, tap or Enter acts once, even if another control has slid under it meanwhile.
// It guards the controls of class "acts": those that store something, or choose a user.

const HOLD_MS = 500; // the usual limit of a double click
const timers = new WeakMap();

/** For a moment, the controls in `node` do nothing. */
export function hold(node) {
  node.setAttribute("aria-disabled", "true");
  clearTimeout(timers.get(node));
  timers.set(node, setTimeout(() => node.removeAttribute("aria-disabled"), HOLD_MS));
}

export const isHeld = (node) => node.closest("[aria-disabled]") !== null;

// Enter in a field clicks its form's button, so this sees forms too.
addEventListener("click", (event) => {
  const control = event.target.closest(".acts");
  if (!control) return;
  if (event.detail > 1 || isHeld(control)) {
    event.preventDefault();
    event.stopPropagation();
  } else {
    hold(control.closest("li, .control") ?? control);
  }
}, { capture: true });

addEventListener("keydown", (event) => {
  if (event.repeat && event.key === "Enter") event.preventDefault();
}, { capture: true });
