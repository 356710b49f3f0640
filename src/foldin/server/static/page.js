// The page's entry: it loads the model and the user, and keeps them current. The parts follow.

import "./accuracy.js";
import "./catalogue.js";
import "./history.js";
import "./item.js";
import "./picks.js";
import "./rules.js";
import "./shop.js";
import { get } from "./api.js";
import { byId, counted } from "./dom.js";
import { latest, note, problems, report } from "./loading.js";
import { showRows } from "./redraw.js";
import { retryAll, startSaving } from "./saves.js";
import { scaleOf } from "./scale.js";
import { emit, lastUser, on, state, switchTo } from "./state.js";

const POLL_MS = 3000;

const reload = latest(
  async () => {
    // In this order, a change between the two moves the position again, and is not missed.
    const info = await get("info");
    return [info, await get("events", { user: state.user })];
  },
  ([info, history]) => {
    const kinds = Object.entries(info.kinds).map(([name, kind]) => ({ name, ...kind }));
    Object.assign(state, {
      info,
      scale: info.kind === "ratings" ? scaleOf(info) : null,
      kinds: kinds.sort((a, b) => a.weight - b.weight),
      history: history.reverse(),
    });
    showModel(info, state.kinds.length > 0);
    return emit("load");
  },
  () => {
    for (const list of document.querySelectorAll("main .rows:empty")) showRows(list, [note("Not loaded.")]);
  });

function showModel(info, shop) {
  document.body.classList.toggle("shop", shop);
  byId("add").hidden = info.read_only;
  byId("counts").textContent = [
    shop ? counted(info.events, "event") : counted(info.ratings, "rating"),
    counted(info.users, "user"),
    counted(info.items, "item"),
    info.read_only && "read-only",
  ].filter(Boolean).join(" · ");
}

/** Notices other clients' changes, and that the service has gone or come back. */
async function poll() {
  const refusedKey = [...problems.values()].some((error) => error.status === 401); // do not nag
  if (document.hidden || refusedKey) return;
  const info = await get("info").catch((error) => report(poll, error));
  if (!info) return;
  report(poll, null);
  if (problems.size || JSON.stringify(info.position) !== JSON.stringify(state.info?.position)) await reload();
}

on("stale", reload);
byId("retry").addEventListener("click", () => {
  report(poll, null);
  retryAll();
  reload();
});

function keepPolling() {
  setTimeout(() => poll().finally(keepPolling), POLL_MS);
}

switchTo(lastUser()).finally(keepPolling);
startSaving();
