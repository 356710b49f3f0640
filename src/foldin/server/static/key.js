// Asking for the service's API key.

import { openDialog } from "./dialogs.js";
import { element, submits } from "./dom.js";

const STORED = "foldin-key";
let asking = null; // requests that are refused together share one prompt

export const storedKey = () => sessionStorage.getItem(STORED);

export function askForKey() {
  asking ??= new Promise((resolve, reject) => {
    const input = element("input", {
      type: "password", required: "", pattern: "[ -~]+", autocomplete: "off", "aria-label": "API key",
    });
    const onsubmit = submits(() => {
      sessionStorage.setItem(STORED, input.value.trim());
      dialog.close("given");
    });
    const onclose = () => {
      dialog.remove();
      asking = null;
      if (dialog.returnValue) resolve();
      else reject(Object.assign(new Error("This service needs its API key."), { status: 401 }));
    };
    const dialog = element("dialog", { class: "narrow", "aria-label": "API key needed", onclose },
      element("form", { onsubmit },
        element("h2", {}, "This service needs its API key"),
        element("p", { class: "quiet" }, "The key is kept in this tab, until you close it."),
        storedKey() !== null && element("p", { class: "alert", role: "alert" }, "That key is not the right one."),
        input,
        element("button", { class: "primary" }, "Continue")));
    document.body.append(dialog);
    openDialog(dialog);
  });
  return asking;
}
