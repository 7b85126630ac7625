// Draws the view that the address names, and takes the files that are dropped or pasted.
import { canWrite, loadAccess } from "./access.js";
import { currentAddress, redraw } from "./address.js";
import { closeDialogsOnBack } from "./back.js";
import { ignoreRepeatedGestures } from "./clicks.js";
import { count, fill, requestClose } from "./dom.js";
import { droppedFiles, pastedFiles } from "./files.js";
import { showNavigation, viewNamed } from "./navigation.js";
import { failure, notify, showUncaughtErrors } from "./notices.js";
import { enterPlace, recalled, remembered } from "./place.js";
import { searchFor } from "./search-state.js";
import { showSwitcher } from "./switcher.js";
import { addFiles } from "./uploads.js";

const main = document.querySelector("main");
let leaving = new AbortController();
let currentView;

/** A view is redrawn whenever its state changes. The focus returns to the field that had it. */
function focusOn(fieldName) {
  const field = [...main.querySelectorAll("[name]")].find(({ name }) => name === fieldName);
  (field ?? main).focus({ preventScroll: true });
}

async function route() {
  const address = currentAddress();
  const view = viewNamed(address.name);
  const { name } = view;
  const focused = name === currentView ? document.activeElement.name : null;
  enterPlace();
  leaving.abort();
  leaving = new AbortController();
  const { signal } = leaving;
  for (const open of document.querySelectorAll("dialog:is(.wide, .of-view)")) requestClose(open);
  showNavigation(view);
  fill(document.querySelector("#notices"));
  const show = (...children) => {
    signal.throwIfAborted();
    fill(main, children);
    scrollTo(0, 0);
    if (currentView) focusOn(focused);
    currentView = name;
  };
  try {
    await loadAccess(signal);
    showNavigation(view); // now that it is known what the key may do
    await showSwitcher(document.querySelector("#switcher"), signal);
    await view.draw(show, address.state, signal);
    signal.throwIfAborted();
  } catch (error) {
    if (signal.aborted) return;
    return show(failure("This could not be loaded", error, redraw));
  }
  if (scrollY === 0) scrollTo(0, recalled("scroll") ?? 0); // else the view or the user has scrolled
  remembered("scroll", () => scrollY);
}

async function receive(chosen) {
  const { files } = chosen;
  if (document.querySelector("dialog[open]:not(.comparison)")) return;
  if (currentView === "collection") {
    if (!canWrite()) throw new Error("This key is read-only, so it cannot add photos.");
    return addFiles(chosen);
  }
  if (!files.length) throw new Error("There is no picture in that folder.");
  if (files.length > 1) {
    const text = `Searching for the first of ${count(files.length, "file")}.`;
    addEventListener("hashchange", () => notify(text), { once: true });
  }
  searchFor(files[0].file);
}

addEventListener("hashchange", route);
addEventListener("keychange", route);
addEventListener("paste", (event) => {
  const files = pastedFiles(event);
  if (files.length) receive({ files, folders: [] });
});
const carriesFiles = (event) => event.dataTransfer.types.includes("Files");
addEventListener("dragover", (event) => {
  if (!carriesFiles(event)) return;
  event.preventDefault();
  document.body.classList.add("dragging");
});
for (const end of ["dragleave", "drop"]) {
  addEventListener(end, () => document.body.classList.remove("dragging"), { capture: true });
}
addEventListener("drop", async (event) => {
  if (!carriesFiles(event)) return;
  event.preventDefault();
  await receive(await droppedFiles(event.dataTransfer));
});
ignoreRepeatedGestures();
closeDialogsOnBack();
showUncaughtErrors();
route();
