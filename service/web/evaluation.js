// The evaluation view: starting a run, its progress, and the earlier ones.
import { api, pause, thumbnail } from "./api.js";
import { button, checkbox, digits, empty, fill, form, h, table } from "./dom.js";
import { resultView } from "./result.js";
import { isOpen, taskProgress } from "./tasks.js";
import { fetchModels, modelChoice } from "./words.js";

const PROTOCOLS = {
  transforms: "Edited copies of your own photos",
  ukbench: "UK-Bench",
  holidays: "Holidays",
  folders: "Each folder is one thing",
};
const INTRODUCTION =
  "Edited copies need no labels: your photos are turned, cropped and captioned, " +
  "and each copy must find its original.";

export async function evaluationView(show, state, signal) {
  const list = async () => (await api("/v1/evaluations", { signal })).evaluations;
  let runs = await list();
  let run = state.has("id") ? await fetchRun(Number(state.get("id")), signal) : runs[0];
  const body = h(".stack");
  const start = startForm(run?.request, await fetchModels(signal));
  show(h(".stack", h(".row.end", h("h1.grow", "Evaluation"), start), body));
  if (!run) return fill(body, empty("How well does search work here?", h("p", INTRODUCTION)));

  if (isOpen(run)) {
    run = await follow(run, body, signal);
    runs = await list();
  }
  const allRuns = h("section.panel.stack", h("h2", "All runs"), history(runs, run));
  const picture = (id) => thumbnail(id, signal);
  if (run.result) fill(body, resultView(run.result, picture, allRuns));
  else fill(body, h(".panel", taskProgress(run)), allRuns);
}

const fetchRun = (id, signal) => api(`/v1/evaluations/${id}`, { signal });

/** Shows a run's progress in `body`, and gives the run once it has ended. */
async function follow(started, body, signal) {
  const progress = h(".grow");
  const cancel = () => api(`/v1/evaluations/${started.id}`, { method: "DELETE" });
  fill(body, h(".panel.row", progress, button("Cancel", cancel)));
  let run = started;
  while (isOpen(run)) {
    fill(progress, taskProgress(run));
    await pause(0.5, signal);
    run = await fetchRun(run.id, signal);
  }
  return run;
}

function startForm(latest, models) {
  const start = async ({ protocol, rerank, queries, model }) => {
    const json = {
      protocol,
      rerank: Boolean(rerank),
      queries: queries || null,
      model: model || null,
    };
    const { id } = await api("/v1/evaluations", { method: "POST", json });
    location.hash = `evaluation?id=${id}`;
  };
  const options = Object.entries(PROTOCOLS).map(([value, label]) =>
    h("option", { value, selected: value === latest?.protocol }, label),
  );
  const queries = h("input", { name: "queries", value: latest?.queries, placeholder: "Optional" });
  return form(
    start,
    ".row.end",
    h("label", "Protocol", h("select", { name: "protocol" }, options)),
    h("label", "Server folder of query photos", queries),
    modelChoice(models, latest?.model, models[0].images),
    checkbox("Rerank", "rerank", latest?.rerank),
    h("button.primary", "Start"),
  );
}

function history(runs, shown) {
  const row = ({ id, created_at, request, result, status }) => {
    const started = new Date(created_at).toLocaleString();
    return [
      id === shown.id ? h("b", started) : h("a", { href: `#evaluation?id=${id}` }, started),
      request.protocol,
      result?.model.name ?? status,
      request.rerank ? "yes" : "no",
      result ? digits(result.distractors) : "–",
      ...["ns_score", "map", "recall_at_1"].map((name) => result?.[name]?.toFixed(3) ?? "–"),
    ];
  };
  return table(
    ["Started", "Protocol", "Model", "Rerank", "Distractors", "NS-score", "mAP", "Recall at 1"],
    runs.map(row),
  );
}
