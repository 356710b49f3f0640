// The API reference: each operation of openapi.json, with a form that sends it.

import { get, send } from "./api.js";
import { byId, element, submits } from "./dom.js";

/** A schema as a short type, such as {item: integer | string, rating?: number}[]. */
function typeOf(schema, spec, indent = "") {
  if (schema.$ref) return typeOf(spec.components.schemas[schema.$ref.split("/").pop()], spec, indent);
  if (schema.anyOf) return schema.anyOf.map((each) => typeOf(each, spec, indent)).join(" | ");
  if (schema.enum) return schema.enum.map((each) => JSON.stringify(each)).join(" | ");
  if (schema.type === "array") return `[${typeOf(schema.items, spec, indent)}, …]`;
  if (schema.type !== "object") return schema.type ?? "any";
  const inner = `${indent}  `;
  const fields = Object.entries(schema.properties ?? {}).map(([name, field]) =>
    `${name}${schema.required?.includes(name) ? "" : "?"}: ${typeOf(field, spec, inner)}`);
  if (schema.additionalProperties) fields.push(`…: ${typeOf(schema.additionalProperties, spec, inner)}`);
  if (fields.length < 2) return `{${fields}}`;
  return `{\n${fields.map((field) => inner + field).join(",\n")}\n${indent}}`;
}

function parameterField({ name, required, description, schema }, spec) {
  const many = schema.type === "array";
  const facts = [
    typeOf(schema, spec).replace(" | null", ""),
    required && "required",
    schema.maximum && `up to ${schema.maximum}`,
  ];
  return element("label", {},
    element("span", {},
      element("code", {}, name), " ",
      element("span", { class: "quiet small" }, facts.filter(Boolean).join(", ")),
      description && element("small", {}, description)),
    element(many ? "textarea" : "input", {
      name, rows: many ? 1 : null, required: required ? "" : null,
      placeholder: many ? "one on each line" : schema.default,
    }));
}

function operationCard(method, path, operation, spec) {
  const request = operation.requestBody?.content["application/json"].schema;
  const success = Object.entries(operation.responses).find(([status]) => status.startsWith("2"));
  const result = success[1].content["application/json"]?.schema;
  const body = request && element("textarea", { rows: 7, "aria-label": "Body", spellcheck: "false" },
    JSON.stringify(request.examples?.[0] ?? {}, null, 2));
  const output = element("pre", { role: "status", hidden: "" });
  let sent = 0;
  const onsubmit = submits(async (form) => {
    const query = [...new FormData(form)].flatMap(([name, text]) =>
      text.split(/\r?\n/).filter(Boolean).map((value) => [name, value]));
    const names = new Set(query.map(([name]) => name));
    const wide = method === "delete" && form.elements.user && !(names.has("user") && names.has("item"));
    if (wide && !confirm("Without both a user and an item, this erases all that it names. Go on?")) return;
    const mine = ++sent;
    output.textContent = "Sending…";
    output.hidden = false;
    const answer = await send(method.toUpperCase(), path.slice(1), query, body?.value, { slow: true }).then(
      ({ response, text }) => `${response.status} ${response.statusText}\n${text.replaceAll("},{", "},\n {")}`,
      (error) => error.message);
    if (mine === sent) output.textContent = answer;
  });
  return element("details", { class: "card", id: operation.operationId },
    element("summary", {},
      element("span", { class: `method ${method}` }, method.toUpperCase()),
      element("code", {}, path),
      element("span", { class: "quiet" }, operation.summary)),
    element("form", { onsubmit },
      operation.description && element("p", {}, operation.description.replaceAll("`", "")),
      operation.parameters && [
        element("h3", {}, "Query"), operation.parameters.map((each) => parameterField(each, spec)),
      ],
      request && [element("h3", {}, "Body"), element("pre", {}, typeOf(request, spec)), body],
      result && [element("h3", {}, `Response ${success[0]}`), element("pre", {}, typeOf(result, spec))],
      element("button", { class: "primary acts" }, "Send"),
      output));
}

try {
  const spec = await get("openapi.json");
  const groups = new Map();
  for (const [path, operations] of Object.entries(spec.paths)) {
    for (const [method, operation] of Object.entries(operations)) {
      const [tag] = operation.tags;
      groups.set(tag, [...(groups.get(tag) ?? []), operationCard(method, path, operation, spec)]);
    }
  }
  byId("description").textContent = `${spec.info.description} "Send" acts on the real model.`;
  byId("routes").append(...[...groups].flatMap(([tag, cards]) => [element("h2", {}, tag), ...cards]));
} catch (error) {
  byId("description").textContent = error.message;
}
