// The progress of jobs, evaluations and uploads.
import { count, fill, h } from "./dom.js";

export const isOpen = (task) => ["queued", "running"].includes(task.status);

export function taskProgress({ status, error, progress }) {
  if (status === "queued") return h("p.soft", "Waiting for earlier work to finish.");
  if (status !== "running") return h("p.error", error ?? "It was cancelled.");
  const { stage, done, total, per_second, seconds_left: left } = progress;
  const parts = [
    `${stage[0].toUpperCase()}${stage.slice(1)}`,
    total && `${done.toLocaleString("en")} of ${total.toLocaleString("en")}`,
    per_second && `${Math.round(per_second)} a second`,
    left &&
      `${left < 90 ? count(Math.ceil(left), "second") : count(Math.round(left / 60), "minute")} left`,
  ];
  return [
    h("progress", { max: total, value: total && done, "aria-label": stage }),
    h("p.soft", parts.filter(Boolean).join(" · ")),
  ];
}

export function failures() {
  const [summary, list] = [h("summary.error"), h("ul.failures")];
  const element = h("details", { hidden: true }, summary, list);
  element.update = (failed) => {
    element.hidden = !failed.length;
    summary.textContent = `${count(failed.length, "file")} failed`;
    fill(
      list,
      failed.slice(0, 500).map(({ name, reason }) => h("li", h("b", name), " ", reason)),
    );
  };
  return element;
}
