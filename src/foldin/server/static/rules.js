// Filters on the items' details, and the sliders for novelty and diversity.

import { get } from "./api.js";
import { button, byId, element, setText, submits } from "./dom.js";
import { showRows } from "./redraw.js";
import { emit, on, state } from "./state.js";

const SAMPLE = 200; // the commonest items, whose details are offered as values
const form = byId("filter"), { column, comparison, wanted } = form.elements;

function setFilters(where) {
  state.rules.where = where;
  showRows(byId("filters"), where.map((filter) => element("li", { "data-key": filter },
    button({
      name: "remove", class: "acts had", "aria-label": `Remove the filter ${filter}`,
      onclick: () => setFilters(state.rules.where.filter((each) => each !== filter)),
    }, element("bdi", {}, filter), " ×"))));
  emit("rules");
}

/** It is tried first, so that one which cannot apply says why and leaves the lists alone. */
async function addFilter() {
  const where = [...new Set([...state.rules.where, column.value + comparison.value + wanted.value.trim()])];
  try {
    await get("items", { where, n: 1 });
    wanted.value = "";
    setText("filter-problem", "");
    setFilters(where);
  } catch (error) {
    setText("filter-problem", error.message);
  }
}

async function offerValues() {
  const entries = await get("items", { n: SAMPLE }).catch(() => []); // they are only hints
  const values = [...new Set(entries.flatMap((each) => each.details[column.value] ?? []))];
  values.sort((a, b) => String(a).localeCompare(b, "en", { numeric: true }));
  byId("filter-values").replaceChildren(...values.map((value) => element("option", { value })));
}

on("load", () => {
  const names = state.info.item_details.filter((name) => name !== "title");
  form.hidden = !names.length;
  byId("rules").hidden = !state.info.items;
  if (String(names) === String([...column.options].map((option) => option.value))) return;
  column.replaceChildren(...names.map((name) => element("option", { value: name }, name)));
});
form.addEventListener("submit", submits(addFilter));
wanted.addEventListener("focus", offerValues);
for (const name of ["novelty", "diversity"]) {
  byId(name).addEventListener("input", () => { byId(`${name}-value`).textContent = byId(name).value; });
  byId(name).addEventListener("change", () => {
    state.rules[name] = byId(name).value;
    emit("rules");
  });
}
