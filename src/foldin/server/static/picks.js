// The user's own list, and the heading above it.

import { get } from "./api.js";
import { byId, counted, element } from "./dom.js";
import { liveList, note } from "./loading.js";
import { recommendedRow } from "./rows.js";
import { on, state } from "./state.js";

let lastIds = null, moves = [];

const reload = liveList("recommendations",
  () => get("recommendations", {
    user: state.user, n: state.kinds.length ? 6 : 10, reasons: 2, details: true,
    level: state.scale && 0.9, ...state.rules,
  }),
  (list) => {
    const ids = list.map((each) => String(each.item));
    if (JSON.stringify(ids) !== JSON.stringify(lastIds)) [moves, lastIds] = [ids.map(moveOf), ids];
    showHeading();
    return list.length ? list.map((each, k) => recommendedRow(each, k, moves[k])) : [whyEmpty()];
  });

/** Only overtaking counts as a rise, not filling the gap that a rated item left. */
function moveOf(id, place, ids) {
  if (!lastIds) return null;
  if (!lastIds.includes(id)) return "new";
  const rise = lastIds.filter((each) => ids.includes(each)).indexOf(id) - place;
  return rise > 0 ? `▲${rise}` : null;
}

function showHeading() {
  const count = state.history.length, shop = state.kinds.length > 0;
  byId("heading").replaceChildren(count ? "Recommended for " : "Welcome, ", element("bdi", {}, state.user));
  byId("subheading").textContent = count
    ? `From ${counted(count, shop ? "event" : "rating")}.` +
      (state.scale ? " Each shows its predicted rating and a 90% interval." : "")
    : `${shop ? "Choose anything you like" : "Rate anything you know"}, and this list becomes your own at once.`;
}

function whyEmpty() {
  if (!state.info.items) return note(byId("empty").content.cloneNode(true));
  if (state.rules.where.length) return note(element("strong", {}, "Nothing new passes these filters"));
  return note(element("strong", {}, "Nothing left to recommend"), "New items show here as they arrive.");
}

on("rules", () => reload());
on("user", () => {
  lastIds = null;
  byId("heading").textContent = "Recommendations";
  byId("subheading").textContent = "";
});
