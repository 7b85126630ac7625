import { api, pause, thumbnail } from "./api.js";
import { button, checkbox, empty, fill, form, h, table } from "./dom.js";
import { resultView } from "./result.js";
import { isOpen, taskProgress } from "./tasks.js";

const PROTOCOLS = {
  transforms: "Edited copies of your own photos",
  ukbench: "UK-Bench",
  holidays: "Holidays",
  folders: "Each folder is one thing",
};

export async function evaluationView(show, state, signal) {
  const list = async () => (await api("/v1/evaluations", { signal })).evaluations;
  const start = async ({ protocol, rerank }) => {
    const { id } = await api("/v1/evaluations", {
      method: "POST",
      json: { protocol, rerank: Boolean(rerank) },
    });
    location.hash = `evaluation?id=${id}`;
  };
  let runs = await list();
  let run = state.has("id")
    ? await api(`/v1/evaluations/${Number(state.get("id"))}`, { signal })
    : runs[0];
  const body = h(".stack");
  const choices = Object.entries(PROTOCOLS).map(([value, label]) =>
    h("option", { value, selected: value === run?.request.protocol }, label),
  );
  show(
    h(
      ".stack",
      h(
        ".row.end",
        h("h1.grow", "Evaluation"),
        form(
          start,
          ".row.end",
          h("label", "Protocol", h("select", { name: "protocol" }, choices)),
          checkbox("Rerank", "rerank", run?.request.rerank),
          h("button.primary", "Start"),
        ),
      ),
      body,
    ),
  );
  if (!run)
    return fill(
      body,
      empty(
        "How well does search work here?",
        h(
          "p",
          "Edited copies need no labels: your photos are turned, cropped and captioned, and each copy must find its original.",
        ),
      ),
    );

  if (isOpen(run)) {
    const progress = h(".grow");
    fill(
      body,
      h(
        ".panel.row",
        progress,
        button("Cancel", () => api(`/v1/evaluations/${run.id}`, { method: "DELETE" })),
      ),
    );
    while (isOpen(run)) {
      fill(progress, taskProgress(run));
      await pause(0.5, signal);
      run = await api(`/v1/evaluations/${run.id}`, { signal });
    }
    runs = await list();
  }
  const earlier = h("section.panel.stack", h("h2", "All runs"), history(runs, run));
  fill(
    body,
    run.result
      ? resultView(run.result, (id) => thumbnail(id, signal), earlier)
      : [h(".panel", taskProgress(run)), earlier],
  );
}

function history(runs, shown) {
  return table(
    ["Started", "Protocol", "Model", "Rerank", "Distractors", "NS-score", "mAP", "Recall at 1"],
    runs.map(({ id, created_at, request, result, status }) => {
      const started = new Date(created_at).toLocaleString();
      return [
        id === shown.id ? h("b", started) : h("a", { href: `#evaluation?id=${id}` }, started),
        request.protocol,
        result?.model.name ?? status,
        request.rerank ? "yes" : "no",
        result?.distractors.toLocaleString("en") ?? "–",
        ...["ns_score", "map", "recall_at_1"].map((name) => result?.[name]?.toFixed(3) ?? "–"),
      ];
    }),
  );
}
