// Dialogs close by their button, Escape, the backdrop or Back, and the focus then returns.

import { hold, isHeld } from "./guard.js";
import { rememberFocus } from "./redraw.js";

let goingBack = false;

export function openDialog(dialog) {
  if (dialog.open) return;
  const restoreFocus = rememberFocus();
  let pressedOutside = false;
  const isOutside = ({ target, clientX: x, clientY: y }) => {
    const box = dialog.getBoundingClientRect();
    return target === dialog && (x < box.left || x > box.right || y < box.top || y > box.bottom);
  };
  // The second half of a double click must not close what the first opened.
  dialog.onpointerdown = (event) => { pressedOutside = isOutside(event) && !isHeld(dialog); };
  dialog.onclick = (event) => {
    if (!event.target.closest(".close") && !(pressedOutside && isOutside(event))) return;
    hold(document.querySelector("main"));
    dialog.close();
  };
  dialog.addEventListener("close", () => {
    if (!dialog.open) restoreFocus();
    matchHistory();
  }, { once: true });
  dialog.showModal();
  hold(dialog);
  matchHistory();
}

/** The browser's history has one more entry while a dialog is open. */
function matchHistory() {
  const open = document.querySelector("dialog[open]") !== null;
  if (goingBack || open === (history.state === "dialog")) return;
  goingBack = !open;
  if (open) history.pushState("dialog", "");
  else history.back();
}

addEventListener("popstate", () => {
  if (!goingBack) for (const dialog of document.querySelectorAll("dialog[open]")) dialog.close();
  goingBack = false;
  matchHistory();
});
history.replaceState(null, ""); // after a reload, no dialog is open
