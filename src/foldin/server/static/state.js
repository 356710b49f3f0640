// What the parts of the page share, and the signals by which they follow it.

const USER = "foldin-user", GUEST = "foldin-guest";
const listeners = {
  user: [], // another user was chosen
  stale: [], // the model may have changed
  load: [], // `info` and `history` are fresh, so fetch the rest
  rules: [], // a filter or a slider has changed
  cart: [], // so has the cart
  redraw: [], // a write was made, was saved or failed
  open: [], // she wants to see the item given
};

export const state = {
  user: null, // as text
  info: null, // from GET /info
  scale: null, // null where the model holds events and no ratings
  kinds: [], // of its events besides ratings, the weakest first
  history: [], // the user's ratings and events, latest first
  unsaved: [], // writes that are waiting, on their way, or failed
  rules: { where: [] },
};

export const on = (signal, listener) => listeners[signal].push(listener);
export const emit = (signal, detail) => Promise.all(listeners[signal].map((listener) => listener(detail)));

export const sameId = (one, other) => String(one) === String(other);
export const nameOf = (entry) =>
  entry.title ?? (typeof entry.item === "number" ? `Item ${entry.item}` : entry.item);

/** This browser's own newcomer, who outlives the tab. */
export const guest = () => localStorage.getItem(GUEST) ?? newGuest();

export function newGuest() {
  localStorage.setItem(GUEST, `guest-${crypto.getRandomValues(new Uint32Array(1))[0].toString(36)}`);
  return guest();
}

/** Each tab has its own user, and a new tab starts with the latest. */
export const lastUser = () => sessionStorage.getItem(USER) ?? localStorage.getItem(USER) ?? guest();

export function switchTo(id) {
  Object.assign(state, { user: String(id), history: [] });
  for (const storage of [sessionStorage, localStorage]) storage.setItem(USER, state.user);
  emit("user");
  return emit("stale");
}

/** A list that this tab keeps for each user, through a reload. */
export const keptList = (name) => ({
  read: (user = state.user) => JSON.parse(sessionStorage.getItem(`foldin-${name}:${user}`)) ?? [],
  write: (list, user = state.user) => sessionStorage.setItem(`foldin-${name}:${user}`, JSON.stringify(list)),
});
