// An evaluation's result. The report file holds this module too, so it needs only dom.js.
import { count, h, table } from "./dom.js";

const TABLE_4 = [
  ["TICNN R", 3.572, 3.483],
  ["TICNN RTS", 3.561, 3.479],
  ["TICNN S", 3.551, 3.461],
  ["TICNN T", 3.536, 3.452],
  ["Plain CNN", 3.518, 3.35],
  ["SIFT", 3.35, 3.295],
];
const fixed = (value) => value.toFixed(3);
const section = (title, ...children) => h("section.panel.stack", h("h2", title), children);
const bar = (value, max) => h("progress", { value, max, "aria-hidden": "true" });

/** `picture` gives the <img> of an image id. `more` goes above the worst queries. */
export function resultView(result, picture, more) {
  const about = [
    result.protocol,
    `${result.queries.toLocaleString("en")} queries`,
    count(result.distractors, "distractor"),
    `model ${result.model.name}`,
    `index ${result.search.index}`,
    result.search.rerank ? "reranked" : "plain search",
  ];
  const [aside] = result.set_aside;
  return [
    h("p.soft", about.join(" · ")),
    h(
      ".figures",
      figures(result).map(([label, value, note]) =>
        h(".panel.figure", h("span.soft", label), h("strong", fixed(value)), h("span.soft", note)),
      ),
    ),
    aside &&
      h(
        "p.soft",
        `${count(result.set_aside_count, "image")} set aside, such as ${aside.name}: ${aside.reason}`,
      ),
    h(
      ".columns",
      result.ns_histogram && histogram(result),
      result.protocol === "ukbench" && result.ns_histogram && paper(result),
      result.edits.length > 0 && edits(result),
    ),
    more,
    section(
      "The worst queries",
      result.worst_queries.length
        ? result.worst_queries.map((query) => ranking(query, result, picture))
        : h("p.soft", "Every query ranked all its matches first."),
    ),
  ];
}

function figures(result) {
  const interval = (ends) => `95% interval ${ends.map(fixed).join(" to ")}`;
  const always = [
    [
      "Recall at 1",
      result.recall_at_1,
      `${fixed(result.recall_at_5)} at 5, ${fixed(result.recall_at_10)} at 10`,
    ],
    ["mAP", result.map, interval(result.map_interval)],
  ];
  if (result.ns_score == null) return always;
  return [
    ["NS-score", result.ns_score, interval(result.ns_score_interval)],
    ["Without distractors", result.ns_score_without_distractors, "The best possible is 4"],
    ...always,
  ];
}

function histogram({ ns_histogram: counts, queries }) {
  const rows = [4, 3, 2, 1, 0]
    .filter((score) => score || counts[0])
    .map((score) => [score, counts[score].toLocaleString("en"), bar(counts[score], queries)]);
  return section("Right results in the top four", table(["Score", "Queries", ""], rows, ".bars"));
}

function paper({ queries, distractors }) {
  const note =
    queries !== 10200
      ? `Not comparable: this run has ${queries.toLocaleString("en")} of UK-Bench's 10,200 photos, and a subset scores higher.`
      : `All 10,200 photos were used. At full resolution the score without distractors is comparable${distractors > 990000 ? ", and so is the other" : "; the other needs all of MIRFlickr 1M"}.`;
  return section(
    "Shen et al. (2016), Table 4",
    h("p.soft", note),
    table(
      ["Method", "UK-Bench", "With MIRFlickr 1M"],
      TABLE_4.map(([name, ...scores]) => [name, ...scores.map(fixed)]),
    ),
  );
}

function edits(result) {
  const rows = result.edits.map((edit) => [
    edit.kind,
    edit.strength,
    fixed(edit.recall_at_1),
    bar(edit.recall_at_1, 1),
  ]);
  return section(
    "Copies that found their original first",
    table(["Edit", "Strength", "Share", ""], rows, ".bars"),
  );
}

function ranking(query, result, picture) {
  const figure = (kind, { id, name }, label) =>
    h(
      `figure${kind}`,
      { title: name },
      id == null ? h(".absent") : picture(id),
      h("figcaption", h("b", label), h("br"), name.split("/").at(-1)),
    );
  const label = query.edit
    ? `Query: ${query.edit}`
    : result.ns_score == null
      ? "Query"
      : `Query · scored ${query.ns_score}`;
  return h(
    ".scroll",
    { tabindex: 0 },
    h(
      ".ranking",
      figure("", query, label),
      query.results.map((found) =>
        figure(
          found.correct ? ".right" : ".wrong",
          found,
          `${found.correct ? "✓ Right" : "✗ Wrong"} · ${fixed(found.score)}`,
        ),
      ),
    ),
  );
}
