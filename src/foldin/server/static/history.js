// The user's own ratings and events, with a filter and pages.

import { remove } from "./actions.js";
import { controls, status, unsavedOf } from "./controls.js";
import { button, byId, element } from "./dom.js";
import { note } from "./loading.js";
import { pager } from "./pager.js";
import { showRows } from "./redraw.js";
import { title } from "./rows.js";
import { nameOf, on, state } from "./state.js";

const ON_A_PAGE = 5;
const box = byId("history-filter"), pages = pager(byId("history-pages"), ON_A_PAGE, show);

const plain = (text) => text.normalize("NFKD").toLowerCase().replace(/[^\p{L}\p{N}]/gu, "");

function show() {
  if (!state.info) return;
  const words = box.value.split(/\s+/).map(plain).filter(Boolean);
  const matching = !words.length ? state.history : state.history.filter((row) => {
    const text = plain(`${nameOf(row)} ${row.item} ${row.event === "rating" ? "" : row.event}`);
    return words.every((word) => text.includes(word));
  });
  while (pages.offset && pages.offset >= matching.length) pages.offset -= ON_A_PAGE;
  const rows = pages.page(matching.slice(pages.offset), matching.length).map(historyRow);
  showRows(byId("history"), rows.length ? rows : [note(words.length ? "Nothing matches." : "None yet.")]);
  byId("history-name").textContent = state.kinds.length ? "Your history" : "Your ratings";
  byId("history-count").textContent = state.history.length ? state.history.length.toLocaleString("en") : "";
  box.hidden = state.history.length <= ON_A_PAGE && !box.value;
}

function historyRow(row) {
  const { item, event, value, timestamp } = row, rating = event === "rating";
  const day = timestamp != null && new Date(timestamp * 1000).toLocaleDateString("en", { dateStyle: "medium" });
  const amount = value < 0 ? `, ${-value} returned` : value === 1 ? "" : ` × ${value}`;
  const what = [event + amount, day].filter(Boolean).join(" · ");
  return element("li", { "data-key": JSON.stringify([item, event, rating || [value, timestamp]]) },
    element("div", { class: "about" }, title(row), !rating && element("p", {}, what)),
    rating ? controls(row, { kinds: false }) : status(unsavedOf(row).filter((write) => write.timestamp === timestamp)),
    !state.info.read_only && button({
      name: "remove", class: "acts remove", title: `Remove this ${event}`,
      "aria-label": `Remove your ${event} of ${nameOf(row)}`, onclick: () => remove(row),
    }, "×"));
}

on("load", show);
on("redraw", show);
on("user", () => {
  [box.value, pages.offset] = ["", 0];
  byId("history").replaceChildren();
  byId("history").setAttribute("aria-busy", "true");
});
box.addEventListener("input", () => {
  pages.offset = 0;
  show();
});
