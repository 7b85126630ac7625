// The progress of jobs and evaluations.
import { count, digits, h } from "./dom.js";

export const isOpen = (task) => ["queued", "running"].includes(task.status);

/** For a task that has no result. */
export function taskProgress({ status, error, progress }) {
  if (status === "queued") return h("p.soft", "Waiting for earlier work to finish.");
  if (status !== "running") return h("p.error", error ?? "It was cancelled.");
  if (!progress) return h("p.soft", "Starting");
  const { stage, done, total, per_second, seconds_left, note } = progress;
  const parts = [
    stage[0].toUpperCase() + stage.slice(1),
    total && `${digits(done)} of ${digits(total)}`,
    per_second && `${Math.round(per_second)} a second`,
    seconds_left && `${duration(seconds_left)} left`,
  ];
  return [
    h("progress", { max: total || null, value: total ? done : null, "aria-label": stage }),
    h("p.soft", parts.filter(Boolean).join(" · ")),
    Boolean(note) && h("p.soft", note),
  ];
}

function duration(seconds) {
  if (seconds < 90) return count(Math.ceil(seconds), "second");
  return count(Math.round(seconds / 60), "minute");
}
