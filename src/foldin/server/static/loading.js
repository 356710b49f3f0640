// Fetching what the page shows, and the banner for as long as any of it fails.

import { byId, element, setText } from "./dom.js";
import { showRows } from "./redraw.js";
import { on } from "./state.js";

export const problems = new Map(); // the latest error of each loader that is failing

export function report(source, error) {
  if (error) problems.set(source, error);
  else problems.delete(source);
  const [first] = problems.values();
  setText("problem-text", first?.message ?? "");
  byId("problem").hidden = !first;
}

/** A loader whose answer is dropped if it has been called again meanwhile. */
export function latest(load, show, fail = () => {}) {
  let calls = 0;
  return async () => {
    const mine = ++calls;
    const { result, error } = await load().then((result) => ({ result }), (error) => ({ error }));
    if (mine !== calls) return;
    report(load, error);
    await (error ? fail(error) : show(result));
  };
}

export const note = (...content) => element("li", { class: "note" }, content);

/**
 * A list that follows the model. `load` gives what `rows` draws, or null while it is not wanted.
 * Returns a function that loads it again, from blank if asked.
 */
export function liveList(id, load, rows) {
  const list = byId(id);
  let loaded = null, blanks = 0;
  const show = () => loaded && showRows(list, rows(loaded));
  const blank = () => {
    [loaded, blanks] = [null, blanks + 1];
    list.replaceChildren();
    list.setAttribute("aria-busy", "true");
  };
  const fetchLatest = latest(
    async () => [blanks, await load()],
    ([since, result]) => {
      if (since === blanks) loaded = result;
      show();
    },
    (error) => {
      loaded = null;
      showRows(list, [note(`Not loaded. ${error.message}`)]);
    });
  on("user", blank);
  on("load", fetchLatest);
  on("redraw", show);
  return (fromBlank = false) => {
    if (fromBlank) blank();
    list.setAttribute("aria-busy", "true");
    return fetchLatest();
  };
}
