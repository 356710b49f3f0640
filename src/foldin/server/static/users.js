// Choosing whose lists to see.

import { find } from "./api.js";
import { openDialog } from "./dialogs.js";
import { byId, counted, submits } from "./dom.js";
import { hold } from "./guard.js";
import { liveList, note } from "./loading.js";
import { userRow } from "./rows.js";
import { guest, newGuest, sameId, state, switchTo } from "./state.js";

const dialog = byId("user-dialog"), box = byId("user-search");

export function choose(id) {
  for (const open of document.querySelectorAll("dialog[open]")) open.close();
  hold(document.querySelector("main"));
  switchTo(id);
}

const search = liveList("users",
  async () => {
    const text = box.value.trim();
    return dialog.open ? { text, users: await find("users", { q: text, n: 8 }) } : null;
  },
  ({ text, users }) => {
    const row = (id, name, remark) => userRow(id, name, remark, () => choose(id));
    const listed = (id) => users.some((each) => sameId(each.user, id));
    const rows = users.map(({ user, title, ratings, pairs }) =>
      row(user, title, state.kinds.length ? counted(pairs, "item") : counted(ratings, "rating")));
    if (text && !listed(text)) rows.push(row(text, null, "new user"));
    if (!text && guest() !== state.user && !listed(guest())) rows.unshift(row(guest(), null, "you, as a newcomer"));
    return rows.length ? rows : [note("No users yet. Type an id to start one.")];
  });

box.addEventListener("input", () => search());
byId("user-form").addEventListener("submit", submits(() => box.value.trim() && choose(box.value.trim())));
byId("newcomer").addEventListener("click", () => switchTo(newGuest()));
byId("pick-user").addEventListener("click", () => {
  box.value = "";
  openDialog(dialog);
  search(true);
});
