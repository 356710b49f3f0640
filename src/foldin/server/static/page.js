// The page: what it loads, and what each action does.

import { call, typedId } from "./api.js";
import { chart } from "./chart.js";
import { byId, counted, element, showRows } from "./dom.js";
import { itemRow, nameOf, note, ratedRow, recommendedRow } from "./rows.js";
import { scaleOf } from "./stars.js";

const USER = "foldin-user";
const RATED_AT_FIRST = 4, POLL_MS = 3000, TOAST_MS = 10000;

const view = { rated: new Map(), rate, remove, openSimilar };
let user = sessionStorage.getItem(USER) ?? newcomerId();
let lastList = null; // its item ids, to mark what moved
let ratedShown = RATED_AT_FIRST;
let found = null, similar = null; // what the catalogue and the dialog show
let undo = null, toastTimer = 0;
let writes = Promise.resolve();

function newcomerId() {
  return `guest-${crypto.getRandomValues(new Uint32Array(1))[0].toString(36)}`;
}

/** A loader whose answer is dropped if it has been called again meanwhile. */
function latest(load, show, fail = showProblem) {
  let calls = 0;
  return async (...given) => {
    const mine = ++calls;
    try {
      const result = await load(...given);
      if (mine === calls) show(result);
    } catch (error) {
      if (mine === calls) fail(error);
    }
  };
}

function showProblem(error) {
  byId("problem-text").textContent = error.message;
  byId("problem").hidden = false;
  byId("similar-dialog").close();
  for (const list of document.querySelectorAll("main .rows:empty")) showRows(list, [note("Not loaded.")]);
  if (!lastList) byId("subheading").textContent = "";
}

// The user's lists

const loadUser = latest(
  () => Promise.all([
    call("GET", "info"),
    call("GET", "ratings", { user }),
    call("GET", "recommendations", { user, n: 10, level: 0.9, reasons: 2, details: true }),
  ]),
  ([info, rated, list]) => {
    view.scale = scaleOf(info);
    view.clicks = info.kind === "clicks";
    view.hasRatings = info.ratings > 0;
    view.rated = new Map(rated.reverse().map((each) => [String(each.item), each]));
    byId("problem").hidden = true;
    byId("counts").textContent = [
      counted(info.ratings, view.clicks ? "click" : "rating"),
      counted(info.users, "user"),
      counted(info.items, "item"),
    ].join(" · ");
    byId("accuracy").hidden = view.clicks;
    showRecommendations(list, info.items);
    showRated();
    showCatalogue();
    showSimilar();
  });

function showRecommendations(list, items) {
  const count = view.rated.size;
  const name = element("bdi", {}, user);
  byId("heading").replaceChildren(count ? "Recommended for " : "Welcome, ", name);
  const verb = view.clicks ? "Pick" : "Rate";
  byId("subheading").textContent = count
    ? `From ${counted(count, view.clicks ? "pick" : "rating")}.` +
      (view.clicks ? "" : " Each shows its predicted rating and a 90% interval.")
    : `${verb} anything you know, and this list becomes your own at once.`;
  const ids = list.map((each) => String(each.item));
  const rows = list.map((each, k) => recommendedRow(view, each, k, moveOf(ids[k], ids)));
  const empty = items
    ? note(element("strong", {}, "Nothing left to recommend"), "New items show here as they arrive.")
    : note(element("strong", {}, "This model is empty"),
        "Type a name into the catalogue to rate a first item, or send ratings to ",
        element("a", { href: "docs" }, "the API"), ".");
  showRows(byId("recommendations"), rows.length ? rows : [empty]);
  lastList = ids;
}

/** Only overtaking counts as a rise, not filling the gap that a rated item left. */
function moveOf(id, ids) {
  if (!lastList) return null;
  if (!lastList.includes(id)) return "new";
  const rise = lastList.filter((each) => ids.includes(each)).indexOf(id) - ids.indexOf(id);
  return rise > 0 ? `▲${rise}` : null;
}

function showRated() {
  const rows = [...view.rated.values()].slice(0, ratedShown).map((each) => ratedRow(view, each));
  showRows(byId("rated"), rows.length ? rows : [note("None yet.")]);
  byId("rated-heading").firstChild.data = view.clicks ? "Your picks " : "Your ratings ";
  byId("rated-count").textContent = view.rated.size || "";
  byId("more-rated").hidden = view.rated.size <= ratedShown;
}

function switchTo(id) {
  user = id;
  [lastList, ratedShown] = [null, RATED_AT_FIRST];
  sessionStorage.setItem(USER, user);
  view.rated = new Map();
  byId("heading").textContent = "Recommendations";
  byId("subheading").textContent = "Loading…";
  showCatalogue();
  hideToast();
  byId("user-dialog").close();
  for (const list of [byId("recommendations"), byId("rated")]) {
    list.replaceChildren();
    list.setAttribute("aria-busy", "true");
  }
  loadUser();
}

// Rating, and taking it back

function rate(entry, rating) {
  const name = nameOf(entry);
  change(entry.item, { rating }, rating === null ? `Picked ${name}.` : `Rated ${name}: ${rating}.`);
}

function remove(entry) {
  change(entry.item, undefined, `Removed ${nameOf(entry)}.`);
}

/** Set the user's rating of `item` to `wanted`, or to none. Writes go out in the order made. */
function change(item, wanted, message, undoable = true) {
  const who = user;
  writes = writes.then(async () => {
    // Asked afresh: what the page shows may be out of date, and Undo must put back what was there.
    const held = await call("GET", "ratings", { user: who });
    const before = held.find((each) => String(each.item) === String(item));
    if (wanted) {
      const { rating, timestamp } = wanted;
      await call("POST", "ratings", {}, { user: typedId(who), item, rating, timestamp });
    } else {
      await call("DELETE", "ratings", { user: who, item });
    }
    if (who !== user) return;
    await Promise.all([loadUser(), loadAccuracy(), search()]);
    showToast(message, undoable ? () => change(item, before, "Undone.", false) : null);
  }).catch(showProblem);
}

function showToast(message, action) {
  undo = action;
  byId("toast-text").textContent = byId("announcer").textContent = message;
  byId("undo").hidden = !action;
  placeToast();
  byId("toast").hidden = false;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(hideToast, TOAST_MS);
}

function hideToast() {
  undo = null;
  byId("toast").hidden = true;
}

/** Nothing outside an open dialog can be clicked or heard. */
function placeToast() {
  const dialog = byId("similar-dialog");
  const home = dialog.open ? dialog : document.body;
  if (byId("toast").parentNode !== home) home.append(byId("toast"), byId("announcer"));
}

function takeBack() {
  const action = undo;
  hideToast();
  action?.();
}

// The catalogue, and similar items

const search = latest(
  async () => {
    const text = byId("search").value.trim();
    return { text, entries: await call("GET", "items", { q: text, n: text ? 8 : 4 }) };
  },
  (result) => {
    found = result;
    showCatalogue();
  });

function showCatalogue() {
  if (!found || !view.scale) return;
  const { text, entries } = found;
  const rows = entries.map((each) => itemRow(view, each));
  if (!rows.length) rows.push(note(text ? "Nothing matches. You can add it as a new item:" : "No items yet."));
  if (!entries.length && text) rows.push(itemRow(view, { item: typedId(text), title: text }));
  showRows(byId("catalogue"), rows);
}

const loadSimilar = latest(
  (item) => call("GET", "similar", { item, n: 8, details: true }),
  (entries) => {
    similar = entries;
    showSimilar();
  },
  (error) => showRows(byId("similar"), [note(error.message)]));

function openSimilar(entry) {
  similar = null;
  byId("similar-heading").replaceChildren("Similar to ", element("bdi", {}, nameOf(entry)));
  byId("similar").replaceChildren();
  byId("similar").setAttribute("aria-busy", "true");
  if (!byId("similar-dialog").open) byId("similar-dialog").showModal();
  byId("similar-dialog").querySelector(".close").focus();
  hideToast();
  loadSimilar(entry.item);
}

function showSimilar() {
  if (!similar) return;
  const rows = similar.map((each) => itemRow(view, each));
  showRows(byId("similar"), rows.length ? rows : [note("Nothing is known to be like it yet.")]);
}

// The user picker

const searchUsers = latest(
  async () => {
    const text = byId("user-search").value.trim();
    return { text, users: await call("GET", "users", { q: text, n: 8 }) };
  },
  ({ text, users }) => {
    const choice = (id, remark, title = null) => element("li", {},
      element("button", { type: "button", onclick: () => switchTo(id) },
        element("bdi", {}, title ? `${title} (${id})` : id), element("span", { class: "quiet" }, remark)));
    const rows = users.map((each) => choice(String(each.user), counted(each.ratings, "rating"), each.title));
    if (text && !users.some((each) => String(each.user) === text)) rows.push(choice(text, "new user"));
    showRows(byId("users"), rows.length ? rows : [note("No users yet. Type an id to start one.")]);
  },
  (error) => showRows(byId("users"), [note(error.message)]));

// The live error

const loadAccuracy = latest(
  () => call("GET", "accuracy"),
  ({ predictions, recent_mae, history }) => {
    byId("accuracy-now").textContent = predictions ? recent_mae.toFixed(2) : "";
    byId("chart").replaceChildren(predictions ? chart(history) : "");
    byId("accuracy-note").textContent = "Each new rating is predicted just before it is learned. " +
      (predictions
        ? `This is the mean miss over the last ${counted(Math.min(predictions, 100), "rating")}.`
        : "The misses will show here.");
  });

function loadAll() {
  return Promise.all([loadUser(), search(), loadAccuracy()]);
}

byId("search").addEventListener("input", () => search());
byId("user-search").addEventListener("input", () => searchUsers());
byId("retry").addEventListener("click", loadAll);
byId("undo").addEventListener("click", takeBack);
byId("newcomer").addEventListener("click", () => switchTo(newcomerId()));
byId("more-rated").addEventListener("click", () => {
  ratedShown *= 5;
  showRated();
});
byId("pick-user").addEventListener("click", () => {
  byId("user-search").value = "";
  byId("user-dialog").showModal();
  searchUsers();
});
byId("user-form").addEventListener("submit", (event) => {
  event.preventDefault();
  if (byId("user-search").value.trim()) switchTo(byId("user-search").value.trim());
});
for (const dialog of document.querySelectorAll("dialog")) {
  dialog.querySelector(".close").addEventListener("click", () => dialog.close());
  dialog.addEventListener("close", placeToast);
}
document.addEventListener("keydown", (event) => {
  if (event.key === "z" && (event.ctrlKey || event.metaKey) && !event.target.matches("input")) takeBack();
});
// Other clients' ratings move the chart too.
setInterval(() => document.hidden || !byId("problem").hidden || loadAccuracy(), POLL_MS);

sessionStorage.setItem(USER, user);
loadAll();
