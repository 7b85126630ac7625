// Draws the view that the address names, and takes the files that are dropped or pasted.
import { canWrite, loadAccess } from "./access.js";
import { currentAddress, redraw } from "./address.js";
import { cameraBoxView } from "./camera-box.js";
import { ignoreRepeatedGestures } from "./clicks.js";
import { collectionView } from "./collection.js";
import { count, fill, requestClose } from "./dom.js";
import { duplicatesView } from "./duplicates.js";
import { evaluationView } from "./evaluation.js";
import { excludedView } from "./excluded.js";
import { droppedFiles, pastedFiles } from "./files.js";
import { groupsView } from "./groups.js";
import { itemsView } from "./items.js";
import { jobHistoryView } from "./jobs.js";
import { keysView } from "./keys.js";
import { matchingView } from "./matching.js";
import { failure, notify, showUncaughtErrors } from "./notices.js";
import { enterPlace, recalled, remembered } from "./place.js";
import { searchView } from "./search.js";
import { searchFor } from "./search-state.js";
import { searchLogView } from "./searches.js";
import { showSwitcher } from "./switcher.js";
import { addFiles } from "./uploads.js";

// A view takes `show`, which puts its elements on the page, its state as URLSearchParams,
// and a signal that is aborted when the user leaves it. It resolves once it is drawn.
const VIEWS = new Map([
  ["search", searchView],
  ["collection", collectionView],
  ["deleted", excludedView],
  ["jobs", jobHistoryView],
  ["duplicates", duplicatesView],
  ["evaluation", evaluationView],
  ["items", itemsView],
  ["searches", searchLogView],
  ["groups", groupsView],
  ["matching", matchingView],
  ["keys", keysView],
  ["camera-box", cameraBoxView],
]);
const UNDER_COLLECTION = ["deleted", "jobs"];
const main = document.querySelector("main");
let leaving = new AbortController();
let currentView;

function markInNavigation(name) {
  const section = UNDER_COLLECTION.includes(name) ? "collection" : name;
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#${section}` ? "page" : null;
    if (link.ariaCurrent) document.title = `${link.textContent} · ticnn`;
  }
}

/** A view is redrawn whenever its state changes. The focus returns to the field that had it. */
function focusOn(fieldName) {
  const field = [...main.querySelectorAll("[name]")].find(({ name }) => name === fieldName);
  (field ?? main).focus({ preventScroll: true });
}

async function route() {
  const address = currentAddress();
  const name = VIEWS.has(address.name) ? address.name : "search";
  const focused = name === currentView ? document.activeElement.name : null;
  enterPlace();
  leaving.abort();
  leaving = new AbortController();
  const { signal } = leaving;
  for (const open of document.querySelectorAll("dialog:is(.wide, .of-view)")) requestClose(open);
  markInNavigation(name);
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
    await showSwitcher(document.querySelector("#switcher"), signal);
    await VIEWS.get(name)(show, address.state, signal);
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
addEventListener("dragleave", () => document.body.classList.remove("dragging"));
addEventListener("drop", async (event) => {
  if (!carriesFiles(event)) return;
  event.preventDefault();
  document.body.classList.remove("dragging");
  await receive(await droppedFiles(event.dataTransfer));
});
ignoreRepeatedGestures();
showUncaughtErrors();
route();
