// The bar that says what is being saved, what was saved and what was not, with Undo.

import { noteStep, steps, undo } from "./actions.js";
import { button, byId, element, setText } from "./dom.js";
import { hold } from "./guard.js";
import { discard, retry, start } from "./outbox.js";
import { showRows } from "./redraw.js";
import { on, state } from "./state.js";

const bar = byId("saves");
let message = "";

const described = (write) => (write.undoes ? "undoing " : "") + write.label +
  (write.user === state.user ? "" : `, for ${write.user}`);

function show() {
  const pending = state.unsaved.filter((write) => !write.error);
  const failed = state.unsaved.filter((write) => write.error);
  const last = steps.read().at(-1);
  const more = pending.length > 1 ? `, and ${pending.length - 1} more` : "";
  if (failed.length) message = "";
  const text = pending.length ? `Saving: ${described(pending[0])}${more}…`
    : message || (last ? `Saved: ${last.label}.` : "");
  setText("saved", text);
  byId("undo").hidden = !last;
  byId("undo").title = last ? `Take back: ${last.label} (Ctrl-Z)` : "";
  byId("saved").parentNode.classList.toggle("unseen", !text);
  showRows(byId("failed"), failed.map(failedRow));
}

function failedRow(write) {
  return element("li", { class: "alert", "data-key": write.key },
    element("span", { role: "alert" }, element("b", {}, `Not saved: ${described(write)}. `), write.error),
    button({ name: "retry", class: "acts", onclick: () => retry(write) }, "Try again"),
    button({ name: "discard", class: "acts", onclick: () => discard(write) }, "Discard"));
}

/** Nothing outside an open dialog can be clicked or heard, so the bar goes along. */
function followDialog() {
  (byId("item-dialog").open ? byId("item-dialog") : document.body).append(bar);
}

export function retryAll() {
  for (const write of state.unsaved) if (write.error) retry(write);
}

export function startSaving() {
  start((write) => {
    noteStep(write);
    message = write.undoes ? `Undone: ${write.label}.` : `Saved: ${described(write)}.`;
    if (byId("undo").hidden) hold(byId("undo")); // it may appear under the pointer
  });
  show();
}

on("redraw", show);
on("user", () => {
  message = "";
  show();
});
new MutationObserver(followDialog).observe(byId("item-dialog"), { attributeFilter: ["open"] });
byId("undo").addEventListener("click", undo);
addEventListener("keydown", (event) => {
  const wanted = event.key === "z" && (event.ctrlKey || event.metaKey) && !event.repeat;
  if (wanted && !event.target.matches("input")) undo();
});
