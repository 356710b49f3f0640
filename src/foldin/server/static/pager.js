// "Previous" and "Next" under a long list.

import { button, element } from "./dom.js";

/** Fills `node`, and calls `turned` when its `offset` has moved. */
export function pager(node, size, turned) {
  const turn = (label, by) => button({
    class: "link",
    onclick: () => {
      self.offset = Math.max(0, self.offset + by);
      turned();
    },
  }, label);
  const previous = turn("Previous", -size), next = turn("Next", size);
  const place = element("span", { class: "quiet small" });
  const self = {
    offset: 0,
    /** `rows` run from the offset, and go beyond the page if there are more. Returns the page. */
    page(rows, total) {
      const last = self.offset + Math.min(size, rows.length);
      place.textContent = `${self.offset + 1}–${last}${total ? ` of ${total.toLocaleString("en")}` : ""}`;
      [previous.disabled, next.disabled] = [self.offset === 0, rows.length <= size];
      node.hidden = previous.disabled && next.disabled;
      return rows.slice(0, size);
    },
  };
  node.append(previous, place, next);
  return self;
}
