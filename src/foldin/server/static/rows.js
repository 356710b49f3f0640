// The rows of the page's lists. `view` holds the scale, the user's ratings, and what clicks do.

import { element } from "./dom.js";
import { stars, toggle } from "./stars.js";

const FACTS = 4, FACT_LENGTH = 30;

export const nameOf = (entry) =>
  entry.title ?? (typeof entry.item === "number" ? `Item ${entry.item}` : entry.item);

export function note(...content) {
  return element("li", { class: "note" }, content);
}

/** `move` says how the item got here since the last list: "new", "▲2", or nothing. */
export function recommendedRow(view, entry, place, move) {
  return element("li", { class: move === "new" ? "fresh" : null },
    element("span", { class: "rank" }, place + 1, move && element("span", { class: "move" }, move)),
    element("div", { class: "about" },
      title(view, entry), " ", element("span", { class: "facts" }, facts(entry).join(" · ")),
      element("p", { class: "reason" }, reason(view, entry))),
    element("div", { class: "actions" },
      entry.rating !== null && view.hasRatings && estimate(view.scale, entry), control(view, entry)));
}

export function itemRow(view, entry) {
  const line = [...facts(entry), entry.hidden && "hidden"].filter(Boolean).join(" · ");
  return element("li", {},
    element("div", { class: "about" }, title(view, entry), line && element("p", {}, line)),
    control(view, entry));
}

export function ratedRow(view, entry) {
  const row = itemRow(view, entry);
  if (!view.clicks) {
    row.append(element("button", {
      type: "button", class: "remove", title: "Remove this rating",
      "aria-label": `Remove your rating of ${nameOf(entry)}`, onclick: () => view.remove(entry),
    }, "×"));
  }
  return row;
}

function title(view, entry) {
  return element("button", {
    type: "button", class: "title", title: "Show similar items", "aria-haspopup": "dialog",
    onclick: () => view.openSimilar(entry),
  }, element("bdi", {}, nameOf(entry)));
}

/** Short details, such as genres and the year, unless the title shows them already. */
function facts({ details = {}, title }) {
  return Object.entries(details)
    .filter(([name]) => name !== "title")
    .flatMap(([, value]) => (typeof value === "number" && title?.includes(value) ? [] : value))
    .filter((fact) => String(fact).length <= FACT_LENGTH)
    .slice(0, FACTS);
}

function reason(view, { source, reasons }) {
  if (source === "popular") return "Popular with other users";
  if (!reasons.length) return "No single rating led to this";
  return [view.clicks ? "Because you picked " : "Because you rated ", reasons.map((each, k) => [
    k > 0 && " and ",
    element("b", {}, element("bdi", {}, nameOf(each))),
    each.rating !== null && `\u00a0(${each.rating})`,
  ])];
}

function estimate(scale, { rating, low, high }) {
  const width = scale.high - scale.low || 1;
  const text = (value) => value.toFixed(width > 50 ? 0 : width > 2 ? 1 : 2);
  const track = element("div", { class: "track" });
  for (const [name, value] of Object.entries({ at: rating, low, high })) {
    track.style.setProperty(`--${name}`, `${(100 * (value - scale.low)) / width}%`);
  }
  const label = `Predicted ${text(rating)}; 90% likely from ${text(low)} to ${text(high)}`;
  return element("div", { class: "estimate", role: "img", title: label, "aria-label": label },
    element("p", {}, element("b", {}, text(rating)), element("span", {}, `${text(low)} – ${text(high)}`)),
    track);
}

function control(view, entry) {
  const mine = view.rated.get(String(entry.item));
  if (!view.clicks) return stars(view.scale, nameOf(entry), mine?.rating, (value) => view.rate(entry, value));
  return toggle(nameOf(entry), Boolean(mine), () => (mine ? view.remove(entry) : view.rate(entry, null)));
}
