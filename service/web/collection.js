// The collection view: every image, and the ways to add more.
import { details } from "./details.js";
import { button, count, empty, fill, form, h } from "./dom.js";
import { picker } from "./files.js";
import { ImageWindow } from "./image-window.js";
import { startJob, watchJobs } from "./jobs.js";
import { filterParameters } from "./search-options.js";
import { addFiles, uploadPanel } from "./uploads.js";

export async function collectionView(show, state, signal) {
  const params = [
    ["order", "newest"],
    ["prefix", state.get("prefix") ?? ""],
    ["contains", state.get("name_has") ?? ""],
    ...filterParameters(state.get("filter")),
  ];
  const title = h("h1.grow", "Collection");
  const warning = h("p.note.warning");
  const jobs = h(".stack", { hidden: true });
  const body = h("div");
  const images = new ImageWindow(params, signal, (image) => details(image, refresh));

  async function refresh() {
    const page = await images.reload();
    title.textContent = count(page.total, "image");
    fill(warning, page.warning);
    if (!page.total) fill(body, state.size ? empty("No image passes these filters") : firstSteps());
    else if (!images.element.isConnected) fill(body, images.element);
    images.draw();
  }

  const actions = h(
    ".row",
    title,
    h("a", { href: "#deleted" }, "Deleted images"),
    picker("Add photos", { multiple: true }, addFiles, ".primary"),
    picker("Add a folder", { webkitdirectory: true }, addFiles),
    button("Index a server folder", startJob),
  );
  show(h(".stack", actions, filterForm(state), warning, uploadPanel, jobs, body));
  uploadPanel.addEventListener("added", refresh, { signal });
  await refresh();
  await watchJobs(jobs, refresh, signal);
}

function filterForm(state) {
  const apply = (values) => {
    const given = Object.entries(values).filter(([, value]) => value);
    location.hash = `collection?${new URLSearchParams(given)}`;
  };
  const input = (label, name, placeholder) =>
    h("label.grow", label, h("input", { name, value: state.get(name), placeholder }));
  return form(
    apply,
    ".row.end",
    input("Name contains", "name_has"),
    input("Name starts with", "prefix"),
    input("Metadata filters, separated by ;", "filter", "colour=red|blue; price<=20"),
    h("button", "Filter"),
  );
}

function firstSteps() {
  return empty(
    "Add your first photos",
    h("p", "Drop files or a whole folder on this page, or choose Add photos."),
    h(
      "p",
      "For a large folder on the server, ",
      h("code", "ticnn index FOLDER"),
      " is quicker and leaves the files where they are.",
    ),
  );
}
