// The control for rating: stars or buttons where the scale is short, and a field for any value.

import { rate } from "./actions.js";
import { button, element, submits } from "./dom.js";
import { nameOf, state } from "./state.js";

/** Only the `stored` rating is lit. `exact` adds the field even where the buttons seem enough. */
export function ratingControl(entry, stored, pending, exact) {
  const { values, complete } = state.scale;
  const unlisted = stored !== undefined && !values.includes(stored);
  return [
    values.length > 0 && choices(entry, stored, pending),
    (exact || unlisted || !complete) && field(entry, stored),
  ];
}

/** One tab stop: the arrow keys choose, and Enter or Space rates. */
function choices(entry, stored, pending) {
  const { values, style, halves, low, high } = state.scale;
  const form = (value) => {
    if (style === "buttons" || value === 0) return "number";
    if (!halves || (value === 1 && low === 1)) return "star";
    return value % 1 ? "star left" : "star right";
  };
  const stop = Math.max(0, values.indexOf(pending ?? stored));
  const buttons = values.map((value, k) => button({
    name: `rate ${value}`,
    class: ["acts", form(value), value <= stored && "lit", value <= pending && "wanted"].filter(Boolean).join(" "),
    title: `Rate ${value}`,
    tabindex: k === stop ? 0 : -1,
    "aria-label": `${value} of ${high}`,
    "aria-pressed": value === stored,
    onclick: () => rate(entry, value),
  }, form(value) === "number" && String(value)));
  const onkeydown = (event) => {
    const at = buttons.indexOf(event.target);
    const to = { ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: values.length - 1 }[event.key];
    if (!buttons[to]) return;
    event.preventDefault();
    for (const each of buttons) each.tabIndex = each === buttons[to] ? 0 : -1;
    buttons[to].focus();
  };
  const size = halves ? "halves" : values.length > 6 ? "many" : "";
  return element("div", { class: `stars ${size}`, role: "group", "aria-label": `Rate ${nameOf(entry)}`, onkeydown },
    buttons);
}

/** The slider only fills the field, so that brushing it while scrolling stores nothing. */
function field(entry, stored) {
  const { low, high, declared, style, step } = state.scale;
  const number = element("input", {
    type: "number", name: "rating", step: "any", required: "", value: stored,
    min: declared ? low : null, max: declared ? high : null,
    "aria-label": `Your rating of ${nameOf(entry)}, from ${low} to ${high}`,
  });
  const slider = style === "slider" && element("input", {
    type: "range", min: Math.floor(low / step) * step, max: high, step, value: stored ?? low,
    tabindex: -1, "aria-hidden": "true", class: stored === undefined ? "unset" : null,
    oninput: () => {
      number.value = slider.value;
      form.querySelector("button").focus({ preventScroll: true });
    },
  });
  const onsubmit = submits(() => {
    const value = number.valueAsNumber;
    form.reset(); // the field shows what is stored
    rate(entry, value);
  });
  const form = element("form", { class: "exact", onsubmit },
    slider, number, element("button", { name: "rate", class: "acts" }, "Rate"));
  return form;
}
