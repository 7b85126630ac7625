// The collection view: every image, and the ways to add more.
import { canWrite, ifWritable } from "./access.js";
import { changed, goTo } from "./address.js";
import { api } from "./api.js";
import { statusNotes } from "./collection-notes.js";
import { details } from "./details.js";
import { button, count, empty, fill, form, h } from "./dom.js";
import { addFeed, feedsPanel } from "./feeds.js";
import { picker } from "./files.js";
import { activeFilters, filterBar, filterParameters } from "./filters.js";
import { ImageWindow } from "./image-window.js";
import { jobPanels } from "./job-panel.js";
import { currentJobs, dismissJob, startJob } from "./jobs.js";
import { card } from "./pictures.js";
import { poll } from "./polling.js";
import { Selection } from "./selection.js";
import { addFiles, uploadPanel } from "./uploads.js";

export async function collectionView(show, state, signal) {
  const change = (changes) => goTo("collection", changed(state, changes));
  const title = h("h1.grow", "Collection");
  const warning = h("p.note.warning");
  const nothing = h("div");
  const arrivals = button("", showNew, ".primary.arrivals");
  const jobs = jobPanels(dismissJob);
  const images = new ImageWindow({ params: filterParameters(state), signal, drawCard, onpage });
  const selection = new Selection(images, refresh);

  function drawCard(image, cardSignal) {
    const onclick = (event) =>
      selection.isOn ? selection.pick(image, event.shiftKey) : details(image, refresh);
    const element = card({ ...image, item: null }, { action: "Open", onclick, signal: cardSignal });
    selection.mark(element, image);
    return element;
  }

  function onpage(page) {
    title.textContent = count(page.total, "image");
    arrivals.hidden = !page.newer;
    arrivals.textContent = `Show ${count(page.newer, "new image")}`;
    fill(warning, page.warning);
    const isFiltered = activeFilters(state).length > 0;
    fill(nothing, !page.total && (isFiltered ? empty("No image passes these filters") : welcome()));
    selection.draw();
  }

  /** New images come in by themselves only while they would not move what the user is at. */
  function refresh() {
    return images.refresh({ withNew: !images.isScrolled && !selection.isOn });
  }

  async function showNew() {
    await images.refresh({ withNew: true });
    scrollTo(0, 0);
  }

  const fetchJobs = currentJobs(signal);
  const fetchActivity = async () => ({
    jobs: await fetchJobs(),
    size: (await api("/v1/images", { params: { limit: 1 }, signal })).total,
  });

  /** Whoever changes the collection, a job or another process, the list follows. */
  async function follow(first) {
    let before = JSON.stringify(first);
    for await (const activity of poll(fetchActivity, 1, signal)) {
      jobs.update(activity.jobs);
      if (JSON.stringify(activity) !== before) await refresh();
      before = JSON.stringify(activity);
    }
  }

  const activity = await fetchActivity();
  jobs.update(activity.jobs);
  arrivals.hidden = true;
  const filters = h(".row", nameBox(state, change), filterBar(state, change));
  const body = h("div", nothing, images.element, arrivals, selection.bar);
  show(
    h(
      ".stack.collection",
      heading(title, selection),
      filters,
      warning,
      statusNotes(signal),
      feedsPanel(signal),
      uploadPanel,
      jobs,
      body,
    ),
  );
  uploadPanel.addEventListener("added", refresh, { signal });
  try {
    await images.open();
  } catch (error) {
    signal.throwIfAborted();
    return fill(warning, error.message); // such as of a filter, which its chip can remove
  }
  follow(activity);
}

function heading(title, selection) {
  return h(
    ".row",
    title,
    ifWritable(
      h(
        ".row.tools",
        picker("Add photos", { multiple: true }, addFiles, ".primary"),
        picker("Add a folder", { webkitdirectory: true }, addFiles),
        button("Index a server folder", startJob),
        button("Add a feed", addFeed),
        selection.switch,
      ),
    ),
  );
}

function nameBox(state, change) {
  const attributes = {
    type: "search",
    name: "name_has",
    value: state.get("name_has"),
    placeholder: "Any part of a name",
    "aria-label": "Name contains",
  };
  const find = (values) => change({ name_has: values.name_has.trim() });
  return form(find, ".row.name-box", h("input.grow", attributes), h("button", "Find"));
}

function welcome() {
  if (!canWrite()) return empty("The collection is empty");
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
