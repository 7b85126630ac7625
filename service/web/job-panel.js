// One indexing job: its progress or its outcome, and all that went wrong in it.
import { canWrite, ifWritable } from "./access.js";
import { api } from "./api.js";
import { button, count, digits, fill, h } from "./dom.js";
import { problemList } from "./problems.js";
import { isOpen, taskProgress } from "./tasks.js";

// By their names in a job's result.
const PROBLEMS = {
  failed: { title: (number) => `${count(number, "file")} failed` },
  warnings: { title: (number) => count(number, "warning"), kind: ".caution" },
  unmatched_rows: {
    title: (number) => `${count(number, "row")} of the metadata matched no image`,
    kind: ".caution",
  },
};

/**
 * A list that `update(jobs)` changes in place, so that the focus and an unfolded list stay.
 * With `ondismiss`, the panel of a job that has ended can be put away.
 */
export function jobPanels(ondismiss) {
  let panels = new Map();
  const element = h(".stack.jobs");
  element.update = (jobs) => {
    panels = new Map(jobs.map((job) => [job.id, panels.get(job.id) ?? jobPanel(job, ondismiss)]));
    for (const job of jobs) panels.get(job.id).update(job);
    const wanted = [...panels.values()];
    for (const panel of [...element.children]) if (!wanted.includes(panel)) panel.remove();
    wanted.forEach((panel, index) => {
      if (element.children[index] !== panel) element.insertBefore(panel, element.children[index]);
    });
  };
  return element;
}

function jobPanel({ id, request, created_at }, ondismiss) {
  const path = `/v1/jobs/${id}`;
  const lists = Object.entries(PROBLEMS).map(([name, options]) => {
    const fetchAll = async () => {
      const { result, partial_result, progress } = await api(path);
      return (result ?? partial_result ?? progress)?.[name] ?? [];
    };
    return [name, problemList({ ...options, fetchAll, fileName: `job-${id}-${name}.csv` })];
  });
  const askToStop = async () => {
    await api(path, { method: "DELETE" });
    cancel.disabled = true;
    cancel.textContent = "Cancelling…";
  };
  const cancel = button("Cancel", askToStop);
  const putAway = () => {
    ondismiss(id);
    panel.hidden = true;
  };
  const dismiss = button("Dismiss", putAway, ".link");
  const status = h(".grow");
  const panel = h(
    "section.panel.job",
    { "aria-label": `Job ${id}` },
    h(".row", h("h2.grow", title(request)), h("span.soft", new Date(created_at).toLocaleString())),
    h(".row", status, cancel, dismiss),
    ifWritable(lists.map(([, list]) => list)),
  );
  let shown = null;
  panel.update = (job) => {
    if (JSON.stringify(job) === shown) return;
    shown = JSON.stringify(job);
    fill(status, outcome(job));
    for (const [name, list] of lists) list.update(job.problem_counts[name]);
    cancel.hidden = !isOpen(job) || !canWrite();
    dismiss.hidden = isOpen(job) || !ondismiss;
  };
  return panel;
}

function title({ model, paths }) {
  if (!canWrite()) return "Indexing"; // a read-only key is not told what of
  if (model) return `The model ${model}`;
  return paths.length > 3 ? count(paths.length, "path") : paths.join(", ") || "Every source";
}

function outcome(job) {
  if (job.result) return h("p.soft", summary(job.request, job.result));
  const hasStopped = !isOpen(job) && job.partial_result;
  const done = hasStopped && h("p.soft", "Until then: ", summary(job.request, job.partial_result));
  return [taskProgress(job), done];
}

function summary(request, result) {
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
  const {
    matched_rows,
    metadata_updated,
    facts_updated,
    items_added,
    items_updated,
    items_removed,
  } = result;
  const sentences = [
    request.dry_run && "A dry run, which changed nothing:",
    `${count(result.added, "image")} added, ${others.join(", ")}.`,
    items_added + items_updated + items_removed &&
      `${count(items_added, "item")} added, ${digits(items_updated)} updated, ${digits(items_removed)} removed.`,
    result.moved && `${digits(result.moved)} moved or renamed, with id and metadata kept.`,
    result.restored && `${digits(result.restored)} restored, with id and metadata.`,
    result.excluded && `${digits(result.excluded)} left out, as deleted earlier.`,
    result.parts && `${digits(result.parts)} later pages and frames.`,
    matched_rows &&
      `${count(matched_rows, "row")} of metadata changed ${count(metadata_updated, "image")}.`,
    facts_updated && `What the file says was read anew for ${count(facts_updated, "image")}.`,
    skipped.length && `Skipped, as no picture, PDF or video: ${skipped.join(", ")}.`,
    ...embedded,
  ];
  return sentences.filter(Boolean).join(" ");
}
