// The evaluation view: starting a run, its progress, and all the earlier ones.
import { ifWritable, roots } from "./access.js";
import { goTo } from "./address.js";
import { api, fetchBlob } from "./api.js";
import { button, checkbox, digits, empty, fill, form, h, table } from "./dom.js";
import { saveFile } from "./files.js";
import { pagedList } from "./paging.js";
import { thumbnail } from "./pictures.js";
import { persistently, poll } from "./polling.js";
import { resultView } from "./result.js";
import { isOpen, taskProgress } from "./tasks.js";
import { modelChoice } from "./words.js";

const PROTOCOLS = {
  transforms: "Edited copies of your own photos",
  ukbench: "UK-Bench",
  holidays: "Holidays",
  folders: "Each folder is one thing",
  searches: "Confirmed searches",
};
const PUBLISHED = ["ukbench", "holidays"];
const INTRODUCTION =
  "Edited copies need no labels: your photos are turned, cropped and captioned, " +
  "and each copy must find its original.";
const RUNS_A_PAGE = 20;
const FIGURES = {
  ns_score: "NS-score",
  ns_score_without_distractors: "Without distractors",
  map: "mAP",
  recall_at_1: "Recall at 1",
};

const pathOf = (id) => `/v1/evaluations/${encodeURIComponent(id)}`;

export async function evaluationView(show, state, signal) {
  const run = state.has("id")
    ? await api(pathOf(state.get("id")), { signal })
    : (await api("/v1/evaluations", { params: { limit: 1 }, signal })).evaluations[0];
  const body = h(".stack");
  const { models, rerank_by_default } = await api("/v1/collection", { signal });
  const start = startForm(run?.request, models, rerank_by_default);
  const page = h(".stack", h("h1", "Evaluation"), ifWritable(start), body);
  if (!run) {
    fill(body, empty("How well does search work here?", h("p", INTRODUCTION)));
    return show(page);
  }

  const runs = pagedList(RUNS_A_PAGE, (...range) => runTable(...range, run.id, signal), "runs");
  const allRuns = h("section.panel.stack", h("h2", "All runs"), runs);

  function showEnded({ result, ...ended }) {
    if (!result) return fill(body, h(".panel", taskProgress(ended)), allRuns);
    const view = resultView(result, (id) => thumbnail(id, signal), allRuns);
    fill(body, h("div", reportButton(run.id, "Download the report")), view);
  }

  async function follow() {
    const progress = h(".grow", taskProgress(run));
    const cancel = button("Cancel", () => api(pathOf(run.id), { method: "DELETE" }));
    fill(body, h(".panel.row", progress, ifWritable(cancel)), allRuns);
    let status = run.status;
    for await (const now of poll(() => api(pathOf(run.id), { signal }), 0.5, signal)) {
      if (now.status !== status) await persistently(runs.refresh, signal);
      if (!isOpen(now)) return showEnded(now);
      status = now.status;
      fill(progress, taskProgress(now));
    }
  }

  await runs.refresh();
  show(page);
  if (isOpen(run)) follow();
  else showEnded(run);
}

function reportButton(id, label) {
  const download = async () =>
    saveFile(await fetchBlob(`${pathOf(id)}/report`), `ticnn-evaluation-${id}.html`);
  return button(label, download, ".link");
}

function startForm(latest, models, rerankByDefault) {
  const start = async ({ protocol, rerank, queries, sample, model }) => {
    const json = {
      protocol,
      rerank: Boolean(rerank),
      queries: queries?.trim() || null,
      sample: sample ? Number(sample) : undefined,
      model: model || null,
    };
    const { id } = await api("/v1/evaluations", { method: "POST", json });
    goTo("evaluation", { id });
  };
  const options = Object.entries(PROTOCOLS).map(([value, label]) =>
    h("option", { value, selected: value === latest?.protocol }, label),
  );
  const queries = {
    name: "queries",
    value: latest?.queries,
    placeholder: "Optional",
    list: "roots",
  };
  const suggestions = roots().map((value) => h("option", { value }));
  const protocol = h("select", { name: "protocol", onchange: followProtocol }, options);
  const folder = h("label", "Server folder of query photos", h("input", queries));
  const size = { name: "sample", type: "number", min: 1, value: latest?.sample ?? 100 };
  const sample = h("label", "Photos to edit", h("input", size));
  const rerank = checkbox("Rerank", "rerank");

  /** Edited copies are their own queries. A published protocol measures the paper's method. */
  function followProtocol() {
    const edits = protocol.value === "transforms";
    offer(sample, edits);
    offer(folder, !edits && protocol.value !== "searches");
    const usual = rerankByDefault && !PUBLISHED.includes(protocol.value);
    rerank.control.checked = protocol.value === latest?.protocol ? latest.rerank : usual;
  }

  followProtocol();
  return form(
    start,
    ".panel.row.end.run-form",
    h("label", "Protocol", protocol),
    folder,
    sample,
    h("datalist", { id: "roots" }, suggestions),
    modelChoice(models, latest?.model, models[0].images),
    rerank,
    h("button.primary", "Start"),
  );
}

/** A form leaves out the value of an input that is disabled. */
function offer(label, isOffered) {
  label.hidden = !isOffered;
  label.control.disabled = !isOffered;
}

async function runTable(offset, limit, shownId, signal) {
  const params = { offset, limit, brief: true };
  const { evaluations, total } = await api("/v1/evaluations", { params, signal });
  const row = ({ id, created_at, request, result, status }) => {
    const started = new Date(created_at).toLocaleString();
    return [
      id === shownId ? h("b", started) : h("a", { href: `#evaluation?id=${id}` }, started),
      request.protocol,
      result?.model.name ?? status,
      request.rerank ? "yes" : "no",
      ...["queries", "distractors"].map((name) => (result ? digits(result[name]) : "–")),
      ...Object.keys(FIGURES).map((name) => result?.[name]?.toFixed(3) ?? "–"),
      result && reportButton(id, "Report"),
    ];
  };
  const head = ["Started", "Protocol", "Model", "Rerank", "Queries", "Distractors"];
  const content = table([...head, ...Object.values(FIGURES), ""], evaluations.map(row), ".runs");
  return { total, content };
}
