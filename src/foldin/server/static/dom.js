// Building elements. Strings only ever become text nodes, so no title or id can be markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

export function shape(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value != null) node.setAttribute(name, value);
  }
  node.append(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return node;
}

export function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/** Replace a list's rows, and keep the keyboard's focus at the same place in it. */
export function showRows(list, rows) {
  const focused = document.activeElement;
  const place = [...list.children].findIndex((row) => row.contains(focused));
  list.replaceChildren(...rows);
  list.setAttribute("aria-busy", "false");
  if (place < 0) return;
  const row = rows[Math.min(place, rows.length - 1)];
  const same = focused.closest(".stars") ? '.stars [tabindex="0"]' : `.${focused.classList[0]}`;
  (row?.querySelector(same) ?? byId("heading")).focus({ preventScroll: true });
}
