// All that the user can do with one item: rate it, record the model's own kinds, put it in the cart.

import { record } from "./actions.js";
import { button, element } from "./dom.js";
import { ratingControl } from "./stars.js";
import { emit, keptList, nameOf, sameId, state } from "./state.js";

const KINDS_IN_A_ROW = 4;
export const cart = keptList("cart");

const cartKind = () => state.kinds.find(({ name, weight }) => weight > 0 && /cart|basket/i.test(name));
const inCart = (entry) => cart.read().some((each) => sameId(each.item, entry.item));

export function setInCart({ item, title }, wanted) {
  const others = cart.read().filter((each) => !sameId(each.item, item));
  cart.write(wanted ? [...others, { item, title }] : others);
  emit("cart");
}

/** A row offers the commonest kinds that speak for an item. `full` offers everything. */
export function controls(entry, { full = false, kinds = true } = {}) {
  const had = state.history.filter((row) => sameId(row.item, entry.item));
  const writes = unsavedOf(entry);
  const pending = writes.findLast((write) => write.event === "rating" && !write.error)?.rows[0]?.value;
  const stored = had.find((row) => row.event === "rating")?.value;
  const common = state.kinds.filter((kind) => kind.weight > 0).sort((a, b) => b.count - a.count);
  const offered = state.kinds.filter((kind) => full || common.slice(0, KINDS_IN_A_ROW).includes(kind));
  const locked = { disabled: state.info.read_only ? "" : null }; // but for the cart, which is the tab's
  return element("div", { class: "control" },
    state.scale && element("fieldset", locked, ratingControl(entry, stored, pending, full)),
    kinds && state.kinds.length > 0 && element("div", { class: "kinds" },
      element("fieldset", locked,
        offered.map((kind) => kindButton(entry, kind, had.filter((row) => row.event === kind.name).length))),
      (state.info.read_only || !offered.includes(cartKind())) && cartButton(entry)),
    status(writes));
}

export const unsavedOf = (entry) =>
  state.unsaved.filter((write) => write.user === state.user && sameId(write.item, entry.item));

export function status(writes) {
  if (writes.some((write) => write.error)) return element("span", { class: "status failed" }, "Not saved");
  return writes.length > 0 && element("span", { class: "status" }, "Saving…");
}

function kindButton(entry, kind, times) {
  const onclick = () => {
    record(entry, kind.name);
    if (kind.name === cartKind()?.name) setInCart(entry, true);
  };
  return button({
    name: `record ${kind.name}`, class: times ? "acts had" : "acts", onclick,
    "aria-label": `${kind.name}: ${nameOf(entry)}`, title: times ? `Stored so far: ${times}` : null,
  }, kind.name);
}

/** Where the model has no kind for it, the cart stays in this tab. */
function cartButton(entry) {
  return button({
    name: "cart", class: inCart(entry) ? "acts had" : "acts", "aria-pressed": inCart(entry),
    "aria-label": `In the cart: ${nameOf(entry)}`, onclick: () => setInCart(entry, !inCart(entry)),
  }, inCart(entry) ? "In the cart" : "Add to cart");
}
