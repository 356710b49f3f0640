// Writes, sent one at a time in the order made. The browser keeps each until the service has it.
//
// A write sets what `user` has of one `item` and `event` (at one `timestamp`, unless it is a
// rating) to `rows`: a list of {value, timestamp}, which is empty to remove it. Sending it twice
// does no harm, and its opposite is the same write with the rows that were there `before`.

import { call, get, stamp, typedId } from "./api.js";
import { emit, sameId, state } from "./state.js";

const PREFIX = "foldin-unsaved:";
// An older write may be meant for a model that is no longer served here, so it waits to be asked.
const RESEND_WITHIN_MS = 600_000;
let queue = Promise.resolve(), onSaved = null;

const keep = (write) => localStorage.setItem(write.key, JSON.stringify(write));
const covers = (write, row) => sameId(write.item, row.item) && write.event === row.event &&
  (write.timestamp == null || write.timestamp === row.timestamp);

export function submit(write) {
  // She has changed her mind, so a retry must not bring the earlier one back.
  for (const old of state.unsaved) if (old.error && replaces(write, old)) discard(old);
  state.unsaved.push({ ...write, key: PREFIX + stamp().toFixed(3), made: Date.now() });
  return retry(state.unsaved.at(-1));
}

const replaces = (write, old) => write.user === old.user && covers(write, old);

export function retry(write) {
  write.error = null;
  keep(write);
  emit("redraw");
  queue = queue.then(() => deliver(write));
  return queue;
}

export function discard(write) {
  localStorage.removeItem(write.key);
  state.unsaved = state.unsaved.filter((each) => each !== write);
  emit("redraw");
}

/** Resolves once every write made so far is saved or has failed. */
export const settled = () => queue;

async function deliver(write) {
  if (!localStorage.getItem(write.key)) return discard(write); // another tab has dealt with it
  const { item, event, timestamp, title, rows } = write, user = typedId(write.user);
  try {
    // Asked afresh, as the page may be out of date; and only once, as a failed try may have landed.
    write.before ??= (await get("events", { user, item }))
      .filter((row) => covers(write, row)).map(({ value, timestamp }) => ({ value, timestamp }));
    keep(write);
    if (!rows.length) await call("DELETE", "events", { user, item, event, timestamp });
    else if (event !== "rating") await call("POST", "events", {}, rows.map((row) => ({ user, item, event, ...row })));
    else await call("POST", "ratings", {}, { user, item, rating: rows[0].value, timestamp: rows[0].timestamp });
  } catch (error) {
    const next = state.unsaved.slice(state.unsaved.indexOf(write) + 1).find((each) => replaces(each, write));
    write.error = error.message;
    keep(write);
    return next ? discard(write) : emit("redraw");
  }
  if (write.user === state.user) {
    const others = state.history.filter((row) => !covers(write, row));
    state.history = [...rows.map((row) => ({ item, event, title, ...row })), ...others];
  }
  onSaved(write);
  discard(write);
  emit("stale");
}

/** Takes up what an earlier visit left unsaved. `saved` is told of each write that lands. */
export function start(saved) {
  onSaved = saved;
  const keys = Object.keys(localStorage).filter((key) => key.startsWith(PREFIX)).sort();
  state.unsaved = keys.map((key) => JSON.parse(localStorage.getItem(key)));
  for (const write of state.unsaved) {
    if (Date.now() - write.made > RESEND_WITHIN_MS) write.error ??= "It is left from an earlier visit.";
    if (!write.error) retry(write);
  }
}
