// A live figure, as a line from zero up.

import { shape } from "./dom.js";

const WIDTH = 360, HEIGHT = 76, LEFT = 38, TOP = 6;

/** `text` writes a value. */
export function chart(name, history, text) {
  const highest = Math.max(...history) || 1;
  const unit = 10 ** Math.floor(Math.log10(highest / 2));
  const top = Number((2 * Math.ceil(highest / 2 / unit) * unit).toPrecision(2));
  const y = (value) => HEIGHT - (value / top) * (HEIGHT - TOP);
  const values = history.length > 1 ? history : [history[0], history[0]];
  const points = values.map((value, k) => [LEFT + (k * (WIDTH - LEFT)) / (values.length - 1), y(value)]);
  const label = `${name}, from ${text(values[0])} to ${text(values.at(-1))}`;
  return shape("svg", { viewBox: `0 0 ${WIDTH + 4} ${HEIGHT + 6}`, role: "img", "aria-label": label },
    [0, top / 2, top].map((level) => [
      shape("line", { x1: LEFT, x2: WIDTH, y1: y(level), y2: y(level) }),
      shape("text", { x: LEFT - 6, y: y(level) + 4 }, text(level)),
    ]),
    shape("polygon", { points: [[LEFT, HEIGHT], ...points, [WIDTH, HEIGHT]].join(" ") }),
    shape("polyline", { points: points.join(" ") }),
    shape("circle", { cx: WIDTH, cy: points.at(-1)[1], r: 3.5 }));
}
