// One item: its id and details, its similar items, and its audience.

import { get } from "./api.js";
import { controls } from "./controls.js";
import { openDialog } from "./dialogs.js";
import { byId, element } from "./dom.js";
import { hold } from "./guard.js";
import { liveList, note } from "./loading.js";
import { detailText, itemRow, userRow } from "./rows.js";
import { nameOf, on } from "./state.js";
import { choose } from "./users.js";

const dialog = byId("item-dialog");
let item = null;

/** An item that has been erased meanwhile is no failure of the service. */
function part(id, path, query, rows, whenEmpty) {
  return liveList(id,
    async () => (dialog.open
      ? get(path, { item, ...query }).catch((error) => (error.status === 404 ? [] : Promise.reject(error)))
      : null),
    (list) => (list.length ? list.map(rows) : [note(whenEmpty)]));
}

function summary(entry) {
  const facts = [
    ["id", entry.item],
    ...Object.entries(entry.details).filter(([name]) => name !== "title"),
    ...(entry.ratings ? [["rated by", entry.ratings]] : []),
    ...(entry.hidden ? [["hidden", "It stays out of every list."]] : []),
  ];
  return element("li", { "data-key": entry.item },
    element("dl", {}, facts.map(([name, value]) => [element("dt", {}, name), element("dd", { dir: "auto" }, detailText(value))])),
    controls(entry, { full: true }));
}

const parts = [
  part("item", "items", {}, summary, "The model no longer knows this item."),
  part("similar", "similar", { n: 6, details: true }, (each) => itemRow(each), "Nothing is known to be like it yet."),
  part("audience", "audience", { n: 6 },
    ({ user, title }) => userRow(user, title, "", () => choose(user)), "Nobody else is likely to take it."),
];

on("open", (entry) => {
  item = entry.item;
  byId("item-heading").textContent = nameOf(entry);
  openDialog(dialog);
  hold(dialog); // also where one item led to the next
  dialog.querySelector(".close").focus();
  for (const reload of parts) reload(true);
});
