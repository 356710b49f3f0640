// Talking to the service, and asking for its key when it wants one.

import { element } from "./dom.js";

const KEY = "foldin-key";
const TOKEN = /"(?:[^"\\]|\\.)*"|-?\d[\d.eE+-]*/g;

/** JSON.parse would round an id above 2^53, so those become text, which names the same id. */
function parse(text) {
  const rounds = (token) => /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token));
  return JSON.parse(text.replace(TOKEN, (token) => (rounds(token) ? `"${token}"` : token)));
}

/** A typed id: 196 is sent as a number, so that a model of integer ids keeps to them. */
export function typedId(text) {
  return Number.isSafeInteger(Number(text)) && String(Number(text)) === text ? Number(text) : text;
}

/** The raw response. `path` is relative, so that a proxy may put the service under a prefix. */
export async function send(method, path, query = {}, body = undefined) {
  const search = String(new URLSearchParams(query));
  for (;;) {
    const key = sessionStorage.getItem(KEY);
    const headers = key ? { Authorization: `Bearer ${key}` } : {};
    if (body !== undefined) headers["Content-Type"] = "application/json";
    const response = await fetch(search ? `${path}?${search}` : path, { method, headers, body })
      .catch(() => Promise.reject(new Error("The service does not answer. Is it still running?")));
    if (response.status !== 401) return response;
    if (key === sessionStorage.getItem(KEY)) await askForKey(key !== null);
  }
}

export async function call(method, path, query, body) {
  const response = await send(method, path, query, JSON.stringify(body));
  const isJson = response.headers.get("Content-Type")?.includes("json");
  const result = isJson ? parse(await response.text()) : {};
  if (response.ok) return result;
  throw new Error(result.detail ?? `The service answered with status ${response.status}.`);
}

let asking = null; // requests that are refused together share one prompt

function askForKey(wasWrong) {
  asking ??= new Promise((resolve, reject) => {
    const input = element("input", {
      type: "password", required: "", pattern: "[ -~]+", autocomplete: "off", "aria-label": "API key",
    });
    const onsubmit = (event) => {
      event.preventDefault();
      sessionStorage.setItem(KEY, input.value.trim());
      dialog.close("given");
    };
    const onclose = () => {
      dialog.remove();
      asking = null;
      if (dialog.returnValue) resolve();
      else reject(new Error("This service needs its API key."));
    };
    const dialog = element("dialog", { class: "key", "aria-label": "API key needed", onclose },
      element("form", { onsubmit },
        element("h2", {}, "This service needs its API key"),
        element("p", { class: "quiet" }, "The key is kept in this tab, until you close it."),
        wasWrong && element("p", { class: "alert", role: "alert" }, "That key is not the right one."),
        input,
        element("button", { class: "primary" }, "Continue")));
    document.body.append(dialog);
    dialog.showModal();
  });
  return asking;
}
