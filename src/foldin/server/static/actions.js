// What the user can store, and taking it back step by step.

import { stamp } from "./api.js";
import { settled, submit } from "./outbox.js";
import { keptList, nameOf, state } from "./state.js";

export const steps = keptList("steps"); // her saved writes, oldest first

function write({ item, title }, event, timestamp, rows, label) {
  submit({ user: state.user, item, title, event, timestamp, rows, label });
}

export function rate(entry, value) {
  write(entry, "rating", null, [{ value }], `${nameOf(entry)}, rated ${value}`);
}

/** With its own time, so that a retry does not count twice. */
export function record(entry, event) {
  const timestamp = stamp();
  write(entry, event, timestamp, [{ value: 1, timestamp }], `${nameOf(entry)}, ${event}`);
}

export function remove(row) {
  write(row, row.event, row.event === "rating" ? null : row.timestamp, [], `${nameOf(row)}, ${row.event} removed`);
}

/** It waits for the writes on their way, as the last of them is the step to take back. */
export async function undo() {
  const user = state.user, pending = state.unsaved.filter((write) => !write.error);
  await settled();
  const done = steps.read(user), last = done.pop();
  if (!last || pending.at(-1)?.error) return;
  steps.write(done, user);
  submit({ ...last, rows: last.before, before: null, undoes: true });
}

/** A write that changed nothing is no step. */
export function noteStep(write) {
  const values = (rows) => String(rows.map((row) => row.value));
  if (write.undoes || values(write.before) === values(write.rows)) return;
  steps.write([...steps.read(write.user), write], write.user);
}
