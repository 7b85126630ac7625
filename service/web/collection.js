import { api, pause } from "./api.js";
import { details } from "./details.js";
import { button, count, dialog, empty, fill, form, h } from "./dom.js";
import { picker } from "./files.js";
import { ImageWindow } from "./image-window.js";
import { filters } from "./search.js";
import { failures, isOpen, taskProgress } from "./tasks.js";
import { addFiles, uploadPanel } from "./uploads.js";

export async function collectionView(show, state, signal) {
  const params = [
    ["order", "newest"],
    ["prefix", state.get("prefix") ?? ""],
    ...filters(state.get("filter")),
  ];
  const title = h("h1.grow", "Collection");
  const jobs = h(".stack", { hidden: true });
  const body = h("div");
  const images = new ImageWindow(params, signal, (image) => details(image, refresh));
  async function refresh() {
    const total = await images.reload();
    title.textContent = count(total, "image");
    if (!total) fill(body, state.size ? empty("No image passes these filters") : firstSteps());
    else if (!images.element.isConnected) fill(body, images.element);
    images.draw();
  }
  const narrow = (values) =>
    (location.hash = `collection?${new URLSearchParams(Object.entries(values).filter(([, value]) => value))}`);
  show(
    h(
      ".stack",
      h(
        ".row",
        title,
        picker("Add photos", { multiple: true }, addFiles, ".primary"),
        picker("Add a folder", { webkitdirectory: true }, addFiles),
        button("Index a server folder", startJob),
      ),
      form(
        narrow,
        ".row.end",
        h(
          "label.grow",
          "Name starts with",
          h("input", { name: "prefix", value: state.get("prefix") }),
        ),
        h(
          "label.grow",
          "Metadata filters, separated by ;",
          h("input", {
            name: "filter",
            value: state.get("filter"),
            placeholder: "colour=red|blue; price<=20",
          }),
        ),
        h("button", "Filter"),
      ),
      uploadPanel,
      jobs,
      body,
    ),
  );
  uploadPanel.addEventListener("added", refresh, { signal });
  await refresh();
  await watchJobs(jobs, refresh, signal);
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

function startJob() {
  const start = async (json) => {
    await api("/v1/jobs", { method: "POST", json });
    box.close();
  };
  const box = dialog(
    "Index a server folder",
    "",
    h("h2", "Index a server folder"),
    form(
      start,
      ".stack",
      h(
        "label",
        "A folder or archive under one of the server's roots",
        h("input", { name: "path", required: true }),
      ),
      h(
        ".actions",
        button("Cancel", () => box.close()),
        h("button.primary", "Start"),
      ),
    ),
  );
}

async function watchJobs(element, refresh, signal) {
  const panels = new Map();
  for (let before = null; ; await pause(1, signal)) {
    const { jobs } = await api("/v1/jobs", { params: { limit: 5 }, signal });
    const now = JSON.stringify(jobs);
    if (now === before) continue;
    const shown = jobs.filter((job, place) => place === 0 || isOpen(job));
    for (const job of shown) {
      if (!panels.has(job.id)) panels.set(job.id, jobPanel(job));
      panels.get(job.id).update(job);
    }
    const wanted = shown.map((job) => panels.get(job.id));
    if (wanted.length !== element.children.length || wanted.some((panel) => !panel.isConnected))
      fill(element, wanted);
    element.hidden = !shown.length;
    if (before && scrollY < 200) await refresh(); // further down, the pictures would move under the reader
    before = now;
  }
}

/** Updated in place, so that the focus and an open list stay where they are. */
function jobPanel({ id, request }) {
  const [status, failed] = [h(".grow"), failures()];
  const cancel = button("Cancel", () => api(`/v1/jobs/${id}`, { method: "DELETE" }));
  const panel = h(".panel", h("h2", request.paths.join(", ")), h(".row", status, cancel), failed);
  panel.update = (job) => {
    const { result } = job;
    fill(
      status,
      result
        ? h(
            "p.soft",
            `${count(result.added, "image")} added, ${result.updated} updated, ${result.unchanged} unchanged, ${result.removed} removed.`,
          )
        : taskProgress(job),
    );
    failed.update(result?.failed ?? job.progress?.failed ?? []);
    cancel.hidden = !isOpen(job);
  };
  return panel;
}
