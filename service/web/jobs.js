// Indexing jobs: starting one, and the panels that follow them.
import { api, pause } from "./api.js";
import { button, count, dialog, digits, fill, form, h } from "./dom.js";
import { isOpen, problemList, taskProgress } from "./tasks.js";

const NEAR_THE_TOP = 200; // further down, a refresh would move the pictures under the reader

export function startJob() {
  const start = async (json) => {
    await api("/v1/jobs", { method: "POST", json });
    box.close();
  };
  const path = h("input", { name: "path", required: true });
  const fields = form(
    start,
    ".stack",
    h("label", "A folder or archive under one of the server's roots", path),
    h(
      ".actions",
      button("Cancel", () => box.close()),
      h("button.primary", "Start"),
    ),
  );
  const box = dialog("Index a server folder", "", h("h2", "Index a server folder"), fields);
}

/** Keeps the latest job and the unfinished ones in `element`, until `signal` is aborted. */
export async function watchJobs(element, onchange, signal) {
  const panels = new Map();
  let before = null;
  while (true) {
    const { jobs } = await api("/v1/jobs", { params: { limit: 5 }, signal });
    const now = JSON.stringify(jobs);
    if (now !== before) {
      const shown = jobs.filter((job, index) => index === 0 || isOpen(job));
      showPanels(element, panels, shown);
      if (before && scrollY < NEAR_THE_TOP) await onchange();
    }
    before = now;
    await pause(1, signal);
  }
}

/** Panels are updated in place, so that the focus and an open list stay where they are. */
function showPanels(element, panels, jobs) {
  for (const job of jobs) {
    if (!panels.has(job.id)) panels.set(job.id, jobPanel(job));
    panels.get(job.id).update(job);
  }
  const wanted = jobs.map((job) => panels.get(job.id));
  const areShown =
    wanted.length === element.children.length && wanted.every((panel) => panel.isConnected);
  if (!areShown) fill(element, wanted);
  element.hidden = !jobs.length;
}

function jobPanel({ id, request }) {
  const status = h(".grow");
  const failed = problemList((number) => `${count(number, "file")} failed`);
  const warnings = problemList((number) => count(number, "warning"));
  const cancel = button("Cancel", () => api(`/v1/jobs/${id}`, { method: "DELETE" }));
  const { paths } = request;
  const sources =
    paths.length > 3 ? count(paths.length, "path") : paths.join(", ") || "Every source";
  const title = h("h2", request.model ? `The model ${request.model}` : sources);
  const panel = h(".panel", title, h(".row", status, cancel), failed, warnings);
  panel.update = (job) => {
    fill(status, job.result ? h("p.soft", summary(job)) : taskProgress(job));
    failed.update(job.result?.failed ?? job.progress?.failed ?? []);
    warnings.update(job.result?.warnings ?? []);
    cancel.hidden = !isOpen(job);
  };
  return panel;
}

function summary({ request, result }) {
  const embedded = Object.entries(result.embedded).map(
    ([model, images]) => `${count(images, "image")} embedded with ${model}.`,
  );
  if (request.model) return embedded.join(" ");
  const others = ["updated", "unchanged", "removed"].map(
    (name) => `${digits(result[name])} ${name}`,
  );
  const skipped = Object.entries(result.skipped).map(
    ([ending, files]) => `${digits(files)} ${ending || "without an ending"}`,
  );
  const sentences = [
    request.dry_run && "A dry run, which changed nothing:",
    `${count(result.added, "image")} added, ${others.join(", ")}.`,
    result.moved && `${digits(result.moved)} moved or renamed, with id and metadata kept.`,
    result.restored && `${digits(result.restored)} restored, with id and metadata.`,
    result.parts && `${digits(result.parts)} later pages and frames.`,
    skipped.length && `Skipped, as no picture, PDF or video: ${skipped.join(", ")}.`,
    ...embedded,
  ];
  return sentences.filter(Boolean).join(" ");
}
