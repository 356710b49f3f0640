// The control for rating, shaped to the model's scale.

import { element } from "./dom.js";

const FEW_RATINGS = 100;

/** The scale's ends, and the ratings to offer. `plain` means that a star is worth one point. */
export function scaleOf(info) {
  let [low, high] = info.scale ?? [1, 5];
  // A few ratings do not show the whole scale yet: after a single 4, it is "4 to 4".
  if (!info.scale_declared && (info.ratings < FEW_RATINGS || low === high) && low >= 1 && high <= 5) {
    [low, high] = [1, 5];
  }
  const step = [1, 0.5].find((size) => size <= info.step && low % size === 0 && high % size === 0);
  const steps = (high - low) / step;
  const spread = (count) => Array.from({ length: count + 1 }, (_, k) => low + (k * (high - low)) / count);
  const plain = low >= 0 && low <= 1 && high % 1 === 0 && high / step <= 10;
  const tidy = (value) => (step ? Math.round(value / step) * step : Number(value.toPrecision(3)));
  const inner = (values) => values.map((v, k) => (k === 0 ? low : k === values.length - 1 ? high : tidy(v)));
  const values = steps === 0 ? [low] : inner(spread(steps <= 10 ? steps : 4));
  return { low, high, values, plain, halves: plain && step === 0.5 };
}

/** One tab stop: the arrow keys choose, and Enter or Space rates. */
export function stars(scale, name, current, onRate) {
  const { values, plain, halves } = scale;
  const label = plain ? null : element("span", { class: "value", "aria-hidden": "true" });
  const light = (upTo) => {
    buttons.forEach((button, k) => button.classList.toggle("lit", values[k] <= upTo));
    label?.replaceChildren(upTo === undefined ? "" : String(upTo));
  };
  const kind = (value) => {
    if (plain && value === 0) return "zero";
    if (!halves || (value === 1 && scale.low === 1)) return "star";
    return value % 1 ? "star left" : "star right";
  };
  const stop = Math.max(0, values.indexOf(current));
  const buttons = values.map((value, k) =>
    element("button", {
      type: "button",
      class: kind(value),
      title: `Rate ${value}`,
      tabindex: k === stop ? 0 : -1,
      "aria-label": `${value} of ${scale.high}`,
      "aria-pressed": value === current,
      onclick: () => onRate(value),
      onmouseenter: () => light(value),
    }, kind(value) === "zero" && "0"));
  const onkeydown = (event) => {
    const at = buttons.indexOf(event.target);
    const to = { ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: values.length - 1 }[event.key];
    if (!buttons[to]) return;
    event.preventDefault();
    buttons[at].tabIndex = -1;
    buttons[to].tabIndex = 0;
    buttons[to].focus();
    light(values[to]);
  };
  light(current);
  return element("div", {
    class: values.length > 6 && !halves ? "stars many" : "stars",
    role: "group",
    "aria-label": `Rate ${name}`,
    onkeydown,
    onmouseleave: () => light(current),
    onfocusout: () => light(current),
  }, label, buttons);
}

/** For a model of clicks or purchases. */
export function toggle(name, taken, onToggle) {
  return element("button", {
    type: "button", class: "take", "aria-label": `Pick ${name}`, "aria-pressed": taken, onclick: onToggle,
  }, taken ? "Picked" : "Pick");
}
