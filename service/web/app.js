// The address after # names the view and holds its state, so Back and bookmarks work.
import { askForKey } from "./api.js";
import { collectionView } from "./collection.js";
import { fill } from "./dom.js";
import { duplicatesView } from "./duplicates.js";
import { evaluationView } from "./evaluation.js";
import { droppedFiles } from "./files.js";
import { searchFor, searchView } from "./search.js";
import { addFiles } from "./uploads.js";

const views = new Map(
  Object.entries({
    search: searchView,
    collection: collectionView,
    duplicates: duplicatesView,
    evaluation: evaluationView,
  }),
);
const main = document.querySelector("main");
const changeKey = document.querySelector("#forget-key");
let leaving = new AbortController();
let current;

async function route() {
  const [wanted, query = ""] = location.hash.slice(1).split("?");
  const name = views.has(wanted) ? wanted : "search";
  const focused = name === current && document.activeElement.name;
  leaving.abort();
  leaving = new AbortController();
  for (const open of document.querySelectorAll("dialog.wide")) open.close();
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
    if (link.ariaCurrent) document.title = `${link.textContent} · ticnn`;
  }
  fill(document.querySelector("#notices"));
  const show = (...children) => {
    fill(main, children);
    changeKey.hidden = !sessionStorage.getItem("ticnn-key");
    if (current)
      ([...main.querySelectorAll("[name]")].find((field) => field.name === focused) ?? main).focus({
        preventScroll: true,
      });
    current = name;
  };
  await views.get(name)(show, new URLSearchParams(query), leaving.signal);
}

function receive(files) {
  if (!files.length) return;
  if (current === "collection") addFiles(files);
  else searchFor(files[0].file);
}

addEventListener("hashchange", route);
addEventListener("paste", (event) =>
  receive(
    [...event.clipboardData.files].map((file) => ({
      file,
      name: `pasted-${Date.now()}-${file.name}`,
    })),
  ),
);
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
changeKey.addEventListener("click", () =>
  askForKey("It takes the place of the present one.").then(route),
);
route();
