// The address after # names the view and holds its state, so Back and bookmarks work.
import { collectionView } from "./collection.js";
import { fill } from "./dom.js";
import { duplicatesView } from "./duplicates.js";
import { evaluationView } from "./evaluation.js";
import { excludedView } from "./excluded.js";
import { droppedFiles } from "./files.js";
import { askForKey, storedKey } from "./key.js";
import { showUncaughtErrors } from "./notices.js";
import { searchView } from "./search.js";
import { searchFor } from "./search-state.js";
import { addFiles } from "./uploads.js";

// A view takes `show`, which puts its elements on the page, its state as URLSearchParams,
// and a signal that is aborted when the user leaves it.
const VIEWS = new Map([
  ["search", searchView],
  ["collection", collectionView],
  ["deleted", excludedView],
  ["duplicates", duplicatesView],
  ["evaluation", evaluationView],
]);
const main = document.querySelector("main");
const changeKey = document.querySelector("#forget-key");
let leaving = new AbortController();
let currentView;

function markInNavigation(name) {
  const section = name === "deleted" ? "collection" : name;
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
  const [wanted, query = ""] = location.hash.slice(1).split("?");
  const name = VIEWS.has(wanted) ? wanted : "search";
  const focused = name === currentView ? document.activeElement.name : null;
  leaving.abort();
  leaving = new AbortController();
  for (const open of document.querySelectorAll("dialog.wide")) open.close();
  markInNavigation(name);
  fill(document.querySelector("#notices"));
  const show = (...children) => {
    fill(main, children);
    changeKey.hidden = !storedKey();
    if (currentView) focusOn(focused);
    currentView = name;
  };
  await VIEWS.get(name)(show, new URLSearchParams(query), leaving.signal);
}

function receive(files) {
  if (!files.length) return;
  if (currentView === "collection") addFiles(files);
  else searchFor(files[0].file);
}

addEventListener("hashchange", route);
addEventListener("paste", (event) => {
  const files = [...event.clipboardData.files];
  receive(files.map((file) => ({ file, name: `pasted-${Date.now()}-${file.name}` })));
});
addEventListener("dragover", (event) => {
  event.preventDefault();
  document.body.classList.toggle("dragging", event.dataTransfer.types.includes("Files"));
});
addEventListener("dragleave", () => document.body.classList.remove("dragging"));
addEventListener("drop", async (event) => {
  event.preventDefault();
  document.body.classList.remove("dragging");
  receive(await droppedFiles(event.dataTransfer));
});
changeKey.addEventListener("click", async () => {
  await askForKey("It takes the place of the present one.");
  await route();
});
showUncaughtErrors();
route();
