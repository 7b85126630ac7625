// The progress of jobs, evaluations and uploads.
import { count, digits, fill, h } from "./dom.js";

const LISTED = 500;

export const isOpen = (task) => ["queued", "running"].includes(task.status);

/** For a task that has no result. */
export function taskProgress({ status, error, progress }) {
  if (status === "queued") return h("p.soft", "Waiting for earlier work to finish.");
  if (status !== "running") return h("p.error", error ?? "It was cancelled.");
  const { stage, done, total, per_second, seconds_left } = progress;
  const parts = [
    stage[0].toUpperCase() + stage.slice(1),
    total && `${digits(done)} of ${digits(total)}`,
    per_second && `${Math.round(per_second)} a second`,
    seconds_left && `${duration(seconds_left)} left`,
  ];
  return [
    h("progress", { max: total, value: total && done, "aria-label": stage }),
    h("p.soft", parts.filter(Boolean).join(" · ")),
  ];
}

function duration(seconds) {
  if (seconds < 90) return count(Math.ceil(seconds), "second");
  return count(Math.round(seconds / 60), "minute");
}

/** A folded list of { name, reason }, filled through `update`. `title` gets their number. */
export function problemList(title) {
  const summary = h("summary.error");
  const list = h("ul.failures");
  const element = h("details", { hidden: true }, summary, list);
  element.update = (problems) => {
    element.hidden = !problems.length;
    summary.textContent = title(problems.length);
    const item = ({ name, reason }) => h("li", h("b", name), " ", reason);
    fill(list, problems.slice(0, LISTED).map(item));
  };
  return element;
}
