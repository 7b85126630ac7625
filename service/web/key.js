// The API key, which is kept until the tab is closed.
import { dialog, form, h } from "./dom.js";

const STORED_AS = "ticnn-key";
const REFUSALS = {
  401: "That key is wrong.",
  403: "That key may only search. This page needs a read key or a write key.",
};
let asking = null; // requests that are refused together share one dialog

export const storedKey = () => sessionStorage.getItem(STORED_AS);
export const keepKey = (key) => sessionStorage.setItem(STORED_AS, key);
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
    const save = async ({ key }) => {
      // It is tried first, so that a mistyped key does not take the place of one that works.
      const answer = await fetch("./v1/collections", { headers: { "X-API-Key": key.trim() } });
      if (!answer.ok) {
        prompt.textContent = REFUSALS[answer.status] ?? "The key could not be checked. Try again.";
        input.value = "";
        return;
      }
      keepKey(key.trim());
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
    const prompt = h("p.soft", { role: "status" }, reason);
    const box = dialog(
      "API key",
      "",
      h("h2", "Enter the API key"),
      prompt,
      form(
        save,
        ".stack",
        h("label", "API key", input),
        h(
          "p.soft",
          "Is this your server? On its machine, this makes a key: ",
          h("code", "ticnn keys add --role write"),
        ),
        h(".actions", h("button.primary", "Continue")),
      ),
    );
    box.addEventListener("close", cancel);
  });
  return asking;
}
