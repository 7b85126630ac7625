// The API key, which is kept until the tab is closed.
import { dialog, form, h } from "./dom.js";

const STORED_AS = "ticnn-key";
let asking = null; // requests that are refused together share one dialog

export const storedKey = () => sessionStorage.getItem(STORED_AS);
export const forgetKey = () => sessionStorage.removeItem(STORED_AS);

/** Resolves when the dialog has closed. The window gets the event "keychange" for a new key. */
export function askForKey(reason) {
  asking ??= new Promise((resolve) => {
    const finish = () => {
      asking = null;
      resolve();
    };
    const cancel = () => {
      if (!storedKey()) location.reload(); // nothing can be shown without a key
      finish();
    };
    const save = ({ key }) => {
      sessionStorage.setItem(STORED_AS, key.trim());
      box.removeEventListener("close", cancel);
      box.close();
      finish();
      dispatchEvent(new Event("keychange"));
    };
    const input = h("input", {
      name: "key",
      type: "password",
      required: true,
      pattern: "[ -~]+",
      autocomplete: "current-password",
    });
    const box = dialog(
      "API key",
      "",
      h("h2", "Enter the API key"),
      h("p.soft", reason),
      form(
        save,
        ".stack",
        h("label", "API key", input),
        h(".actions", h("button.primary", "Continue")),
      ),
    );
    box.addEventListener("close", cancel);
  });
  return asking;
}
