// The rows of the page's lists.

import { controls } from "./controls.js";
import { button, element } from "./dom.js";
import { emit, nameOf, state } from "./state.js";

const DETAILS_IN_A_ROW = 3, DETAIL_LENGTH = 40;

export function itemRow(entry, ...more) {
  return element("li", { "data-key": entry.item },
    element("div", { class: "about" }, title(entry), details(entry)), controls(entry), more);
}

/** `move` says how the item got here since the last list: "new", "▲2", or nothing. */
export function recommendedRow(entry, place, move) {
  return element("li", { "data-key": entry.item },
    element("span", { class: "rank" }, place + 1, move && element("span", { class: "move" }, move)),
    element("div", { class: "about" }, title(entry), " ", details(entry), reason(entry)),
    element("div", { class: "actions" }, entry.low != null && state.info.ratings > 0 && estimate(entry), controls(entry)));
}

export function userRow(id, name, remark, onclick) {
  return element("li", { "data-key": id },
    button({ name: "choose", class: "acts", onclick },
      element("bdi", {}, name ? `${name} (${id})` : String(id)), element("span", { class: "quiet" }, remark)));
}

export function title({ item, title }) {
  return button({
    name: "open", class: "title", "aria-haspopup": "dialog", onclick: () => emit("open", { item, title }),
  }, element("bdi", {}, nameOf({ item, title })));
}

export const detailText = (value) => [value].flat().join(", ");

/** A few short ones, each with its name, unless the title shows it already. */
function details({ details = {}, title, hidden }) {
  const shown = Object.entries(details)
    .filter(([name, value]) => name !== "title" && !title?.includes(`(${value})`))
    .map(([name, value]) => [name, detailText(Array.isArray(value) ? value.slice(0, DETAILS_IN_A_ROW) : value)])
    .filter(([, text]) => text.length <= DETAIL_LENGTH)
    .slice(0, DETAILS_IN_A_ROW)
    .map(([name, text]) => element("span", {}, `${name}: `, element("bdi", {}, text)));
  return element("p", { class: "details" }, hidden && element("span", {}, "hidden"), shown);
}

function reason({ reasons }) {
  if (!reasons.length) return element("p", { class: "reason" }, "Here because it is popular or trending");
  const rated = reasons.every((each) => each.event === "rating");
  const how = ({ event, rating }) => (event !== "rating" ? event : rated ? rating : `rated ${rating}`);
  return element("p", { class: "reason" }, rated ? "Because you rated " : "Because of ",
    reasons.map((each, k) => [
      k > 0 && " and ", element("b", {}, element("bdi", {}, nameOf(each))), `\u00a0(${how(each)})`,
    ]));
}

function estimate({ rating, low, high }) {
  const { scale } = state, width = scale.high - scale.low || 1;
  const text = (value) => value.toFixed(width > 50 ? 0 : width > 2 ? 1 : 2);
  const track = element("div", { class: "track" });
  for (const [name, value] of Object.entries({ at: rating, low, high })) {
    track.style.setProperty(`--${name}`, `${Math.round((100 * (value - scale.low)) / width)}%`);
  }
  const label = `Predicted ${text(rating)}; 90% likely from ${text(low)} to ${text(high)}`;
  return element("div", { class: "estimate", role: "img", title: label, "aria-label": label },
    element("p", {}, element("b", {}, text(rating)), element("span", {}, `${text(low)} – ${text(high)}`)),
    track);
}
