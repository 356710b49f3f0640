// Talking to the service.

import { askForKey, storedKey } from "./key.js";

const TOKEN = /"(?:[^"\\]|\\.)*"|-?\d[\d.eE+-]*/g;
const PATIENCE_MS = 15_000;
const LONG_PATIENCE_MS = 180_000; // the first search of a large catalogue builds its index
const SKEW_MS = 5000; // the Date header is too coarse to show a smaller one
let skew = 0, lastStamp = 0;

/** JSON.parse would round an id above 2^53, so those become text, which names the same id. */
function parse(text) {
  const rounds = (token) => /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token));
  return JSON.parse(text.replace(TOKEN, (token) => (rounds(token) ? `"${token}"` : token)));
}

/** A typed id: 196 is sent as a number, so that a model of integer ids keeps to them. */
export function typedId(text) {
  return Number.isSafeInteger(Number(text)) && String(Number(text)) === text ? Number(text) : text;
}

/** Now by the service's clock, in seconds, and never the same twice. */
export function stamp() {
  lastStamp = Math.max(lastStamp + 1, Date.now() + skew);
  return lastStamp / 1000;
}

/** The response and its text. `path` is relative, so a proxy may put the service under a prefix. */
export async function send(method, path, pairs, body, { slow = false, signal = null } = {}) {
  const search = String(new URLSearchParams(pairs));
  for (;;) {
    const key = storedKey();
    const headers = key ? { Authorization: `Bearer ${key}` } : {};
    if (body !== undefined) headers["Content-Type"] = "application/json";
    const ends = [AbortSignal.timeout(slow ? LONG_PATIENCE_MS : PATIENCE_MS), signal].filter(Boolean);
    const options = { method, headers, body, cache: "no-store", signal: AbortSignal.any(ends) };
    const response = await fetch(search ? `${path}?${search}` : path, options).catch(unanswered);
    const text = await response.text().catch(unanswered);
    skew = Math.trunc((Date.parse(response.headers.get("Date")) - Date.now()) / SKEW_MS) * SKEW_MS || 0;
    if (response.status !== 401) return { response, text };
    if (key === storedKey()) await askForKey();
  }
}

function unanswered(error) {
  throw new Error(error instanceof TypeError
    ? "The service does not answer. Is it still running?"
    : "The service did not answer in time.");
}

/** In `query`, a list repeats its name, and null is left out. */
export async function call(method, path, query = {}, body = undefined, options = {}) {
  const pairs = Object.entries(query)
    .flatMap(([name, values]) => [values ?? []].flat().map((value) => [name, value]));
  const { response, text } = await send(method, path, pairs, JSON.stringify(body), options);
  const result = response.headers.get("Content-Type")?.includes("json") ? parse(text) : {};
  if (response.ok) return result;
  const message = result.detail ?? `The service answered with status ${response.status}.`;
  throw Object.assign(new Error(message), { status: response.status });
}

export const get = (path, query) => call("GET", path, query);

const searches = {};

/** It ends the search before it: a browser has few connections, and the saves need one. */
export function find(path, query) {
  searches[path]?.abort();
  searches[path] = new AbortController();
  return call("GET", path, query, undefined, { slow: true, signal: searches[path].signal });
}
