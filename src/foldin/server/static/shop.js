// For a model with events: the shelves "Trending" and "Buy again", and the cart.

import { get } from "./api.js";
import { cart, setInCart } from "./controls.js";
import { button, byId, element } from "./dom.js";
import { liveList, note } from "./loading.js";
import { showRows } from "./redraw.js";
import { itemRow, title } from "./rows.js";
import { emit, nameOf, on, state } from "./state.js";

const ON_A_SHELF = 3;

function shelf(id, path, query, whenEmpty) {
  const reload = liveList(id,
    async () => {
      const asked = state.kinds.length > 0 && query();
      return asked ? get(path, { n: ON_A_SHELF, details: true, ...asked, ...state.rules }) : null;
    },
    (list) => (list.length ? list.map((each) => itemRow(each)) : [note(whenEmpty)]));
  on("rules", () => reload());
  return reload;
}

shelf("trending", "trending", () => ({}), "Nothing to show.");
shelf("again", "recommendations", () => ({ user: state.user, again: true }), "Nothing to take again yet.");
const reloadCompanions = shelf("companions", "recommendations", () => {
  const recent = cart.read().map((each) => each.item);
  return recent.length > 0 && { user: state.user, recent };
}, "Nothing to show.");

function showCart() {
  const entries = cart.read();
  const rows = entries.map((entry) => element("li", { "data-key": entry.item },
    element("div", { class: "about" }, title(entry)),
    button({
      name: "remove", class: "acts remove", "aria-label": `Take ${nameOf(entry)} out of the cart`,
      onclick: () => setInCart(entry, false),
    }, "×")));
  showRows(byId("cart"), rows.length ? rows : [note("Add an item to see what goes with it.")]);
  byId("cart-count").textContent = entries.length || "";
  byId("goes-with").hidden = !entries.length;
}

on("user", showCart);
on("cart", () => {
  showCart();
  emit("redraw");
  reloadCompanions();
});
on("load", () => {
  // "Buy" would be the wrong word for plays or views.
  const sells = state.kinds.some(({ name }) => /purchase|buy|order|transaction/i.test(name));
  byId("again-heading").textContent = sells ? "Buy again" : "Once again";
});
