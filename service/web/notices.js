// Messages at the foot of the page, or of the open dialog.
import { button, empty, h } from "./dom.js";

/** `action` is an optional { label, run }. */
export function notify(text, { isError = false, action } = {}) {
  const act = async () => {
    notice.remove();
    await action.run();
  };
  const notice = h(
    isError ? ".panel.notice.failure" : ".panel.notice",
    h(isError ? "span.error" : "span", text),
    action && button(action.label, act, ".link"),
    button("Dismiss", () => notice.remove(), ".link"),
  );
  const openDialog = [...document.querySelectorAll("dialog[open]")].at(-1);
  if (!openDialog) return document.querySelector("#notices").replaceChildren(notice);
  openDialog.querySelector(".notice")?.remove();
  openDialog.firstChild.append(notice);
  notice.scrollIntoView({ block: "nearest" });
}

/** In place of something that could not be loaded. */
export function failure(title, error, retry) {
  const again = button("Try again", retry, ".primary");
  return empty(title, h("p", h("span.error", error.message)), again);
}

/** Every error that nothing else shows is then shown as a notice, in the server's own words. */
export function showUncaughtErrors() {
  addEventListener("unhandledrejection", (event) => {
    event.preventDefault();
    if (event.reason.name !== "AbortError") notify(event.reason.message, { isError: true });
  });
}
