// The page's views, and the two rows of links that lead to them.
import { canWrite } from "./access.js";
import { cameraBoxView } from "./camera-box.js";
import { collectionView } from "./collection.js";
import { collectionsView } from "./collections.js";
import { fill, h } from "./dom.js";
import { duplicatesView } from "./duplicates.js";
import { evaluationView } from "./evaluation.js";
import { excludedView } from "./excluded.js";
import { groupsView } from "./groups.js";
import { itemsView } from "./items.js";
import { jobHistoryView } from "./jobs.js";
import { keysView } from "./keys.js";
import { matchingView } from "./matching.js";
import { searchView } from "./search.js";
import { searchLogView } from "./searches.js";

// `draw` takes `show`, which puts its elements on the page, its state as URLSearchParams, and a
// signal that is aborted when the user leaves. It resolves once the view is drawn.
// A view with `needs` is linked to only while that function returns true.
const SECTIONS = {
  Search: [{ name: "search", label: "Search", draw: searchView }],
  Collection: [
    { name: "collection", label: "Images", draw: collectionView },
    { name: "items", label: "Items", draw: itemsView },
    { name: "jobs", label: "Jobs", draw: jobHistoryView },
    { name: "deleted", label: "Deleted images", draw: excludedView, needs: canWrite },
  ],
  Organise: [
    { name: "duplicates", label: "Duplicates", draw: duplicatesView },
    { name: "groups", label: "Groups", draw: groupsView },
    { name: "matching", label: "Matching", draw: matchingView },
  ],
  Quality: [
    { name: "evaluation", label: "Evaluation", draw: evaluationView },
    { name: "searches", label: "Search log", draw: searchLogView, needs: canWrite },
  ],
  Setup: [
    { name: "collections", label: "Collections", draw: collectionsView },
    { name: "keys", label: "Keys", draw: keysView, needs: canWrite },
    { name: "camera-box", label: "Camera box", draw: cameraBoxView, needs: canWrite },
    { href: "docs", label: "API" },
  ],
};
const VIEWS = Object.values(SECTIONS).flat();

/** An address that names no view shows the first. */
export const viewNamed = (name) => VIEWS.find((view) => view.name === name) ?? VIEWS[0];

/** Links to every section, and to the views of the one that `shown` is in. */
export function showNavigation(shown) {
  const offered = (views) => views.filter((view) => view.needs?.() ?? true);
  const sections = Object.entries(SECTIONS).map(([title, views]) => {
    const [first, second] = offered(views);
    return first && link(first, second ? title : first.label, views.includes(shown));
  });
  const siblings = offered(Object.values(SECTIONS).find((views) => views.includes(shown)));
  const tabs = siblings.map((view) => link(view, view.label, view === shown));
  replaceLinks("#sections", sections);
  replaceLinks("#tabs", tabs.length > 1 && tabs);
  document.title = `${shown.label} · ticnn`;
}

function link({ name, href = `#${name}` }, label, isCurrent) {
  return h("a", { href, "aria-current": isCurrent && "page" }, label);
}

/** Links that are as before stay, so that one that is being clicked is not taken away. */
function replaceLinks(selector, links) {
  const row = document.querySelector(selector);
  const wanted = fill(row.cloneNode(), links);
  if (!row.isEqualNode(wanted)) fill(row, [...wanted.children]);
}
