// How well the model does as it runs: its error on ratings, or else its lists' hit rate.

import { get } from "./api.js";
import { chart } from "./chart.js";
import { byId, counted } from "./dom.js";
import { latest } from "./loading.js";
import { on, state } from "./state.js";

const WINDOW = 100; // what the service's recent figures cover

function errors({ predictions, history }) {
  return {
    name: "Live error", history, text: (value) => String(Number(value.toFixed(2))),
    note: "Each new rating is predicted just before it is learned. " + (predictions
      ? `This is the mean miss over the last ${counted(Math.min(predictions, WINDOW), "rating")}.`
      : "The misses will show here."),
  };
}

function hits({ lists, hit_history: history }) {
  return {
    name: "Live hit rate", history, text: (value) => `${Math.round(100 * value)}%`,
    note: "Was an item in its user's top ten just before she took it? " + (lists
      ? `This is the share over the last ${counted(Math.min(lists, WINDOW), "event")} checked.`
      : "The share will show here."),
  };
}

on("load", latest(() => get("accuracy"), (accuracy) => {
  const { name, history, text, note } = (state.scale ? errors : hits)(accuracy);
  byId("accuracy-name").textContent = name;
  byId("accuracy-now").textContent = history.length ? text(history.at(-1)) : "";
  byId("chart").replaceChildren(history.length ? chart(name, history, text) : "");
  byId("accuracy-note").textContent = note;
}));
