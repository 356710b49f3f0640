// Showing new rows without disturbing whoever is using the old ones.

import { byId } from "./dom.js";
import { hold, isHeld } from "./guard.js";

const drawn = new WeakMap(); // each row as it was made, before focus or the guard touched it

/** A row that has not changed stays, as does one that is being typed in. Rows go by `data-key`. */
export function showRows(list, rows) {
  const old = [...list.children];
  const restoreFocus = rememberFocus();
  const hadFocus = list.contains(document.activeElement);
  const shown = rows.map((row, k) => {
    drawn.set(row, row.outerHTML);
    const same = old.find((each) => each.dataset.key === row.dataset.key);
    const stays = same && (drawn.get(same) === drawn.get(row) || isTypedIn(same));
    const slid = old[k]?.dataset.key !== undefined && old[k] !== same;
    if (slid || (same && !stays && isHeld(same))) hold(stays ? same : row);
    return stays ? same : row;
  });
  for (const row of old) if (!shown.includes(row)) row.remove();
  shown.forEach((row, k) => list.children[k] === row || list.insertBefore(row, list.children[k]));
  list.setAttribute("aria-busy", "false");
  if (hadFocus) restoreFocus();
}

function isTypedIn(row) {
  const field = row.querySelector("input[type=number]");
  return field && field.value !== field.defaultValue && row.contains(document.activeElement);
}

/**
 * Returns a function that gives the focus back. If its item has left the list, the row in its place
 * takes it, and not that row's control, where a second Enter would act on the wrong item.
 */
export function rememberFocus() {
  const focused = document.activeElement;
  const row = focused.closest("li"), list = row?.parentNode;
  const place = list && [...list.children].indexOf(row);
  return () => {
    let target = focused;
    if (!focused.isConnected) {
      const rows = [...(list?.children ?? [])];
      const same = rows.find((each) => each.dataset.key === row.dataset.key);
      const twin = [...(same?.querySelectorAll("button, input") ?? [])].find((each) => each.name === focused.name);
      target = twin ?? same ?? rows[place] ?? rows.at(-1) ?? byId("heading");
      if (!twin) target.tabIndex = -1;
    }
    target.focus({ preventScroll: true });
  };
}
