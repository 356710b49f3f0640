// Searching the items, and adding one.

import { call, find, get, stamp, typedId } from "./api.js";
import { openDialog } from "./dialogs.js";
import { byId, setText, submits } from "./dom.js";
import { liveList, note } from "./loading.js";
import { pager } from "./pager.js";
import { itemRow } from "./rows.js";
import { emit, state } from "./state.js";

const ON_A_PAGE = 5;
const box = byId("search"), form = byId("add-form");
let numbered = false; // whether the model's item ids are integers

const pages = pager(byId("catalogue-pages"), ON_A_PAGE, () => search());
const search = liveList("catalogue",
  async () => state.info && find("items", { q: box.value, n: ON_A_PAGE + 1, offset: pages.offset }),
  (entries) => {
    if (entries.length) numbered = typeof entries[0].item === "number";
    const rows = pages.page(entries).map((each) => itemRow(each));
    return rows.length ? rows : [note(box.value.trim() ? "Nothing matches." : "No items yet.")];
  });

async function addItem() {
  const title = form.elements.title.value.trim(), item = typedId(form.elements.key.value.trim() || title);
  try {
    // PUT would retitle an item that has this id.
    const taken = await get("items", { item }).catch((error) => error.status !== 404 && Promise.reject(error));
    if (taken) throw new Error(`There is already an item with the id ${item}. Give this one another.`);
    await call("PUT", "items", {}, { item, title });
  } catch (error) {
    return setText("add-problem", error.message);
  }
  byId("add-dialog").close();
  [box.value, pages.offset] = [title, 0];
  emit("stale");
}

box.addEventListener("input", () => {
  pages.offset = 0;
  search();
});
byId("add").addEventListener("click", () => {
  form.elements.title.value = box.value.trim();
  form.elements.key.value = numbered ? Math.floor(stamp()) : ""; // one text id would end their being integers
  setText("add-problem", "");
  openDialog(byId("add-dialog"));
});
form.addEventListener("submit", submits(addItem));
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches("input, select") || document.querySelector("dialog[open]")) return;
  event.preventDefault();
  box.focus();
  box.select();
});
