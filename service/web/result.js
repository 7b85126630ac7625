// An evaluation's result. The report file holds this module too, so it may import only dom.js.
import { count, digits, h, nameLine, table } from "./dom.js";

// The NS-scores that Shen et al. (2016) report: alone, and among a million distractors.
const PUBLISHED = [
  ["TICNN R", 3.572, 3.483],
  ["TICNN RTS", 3.561, 3.479],
  ["TICNN S", 3.551, 3.461],
  ["TICNN T", 3.536, 3.452],
  ["Plain CNN", 3.518, 3.35],
  ["SIFT", 3.35, 3.295],
];
const UKBENCH_PHOTOS = 10200;
const NEARLY_ALL_MIRFLICKR = 990000;
const STORED_SCENE = "stored scene"; // the one edit whose query is the unchanged photo
const MEANINGS = {
  nsScore:
    "How many of the first four results show the query's object, itself included. 4 is best.",
  withoutDistractors: "The same, if the collection held only the images that have a label.",
  recall: "The share of queries whose first result is right. 1 is best.",
  map: "Mean average precision: 1 if every right answer comes before every wrong one.",
  interval: "An interval says how far a figure might move with other queries of the same kind.",
  distractors: "A distractor is an image that is no query's answer.",
  histogram: "How many queries had each NS-score.",
  setups: "Precision is the share of right results among the first 1, 5 or 10.",
  edits: "The share of edited photos whose first result is their original, or a copy of it.",
};

const fixed = (value) => value.toFixed(3);
const share = (value) => (value == null ? "–" : `${(100 * value).toFixed(1)}%`);
const section = (title, ...children) => h("section.panel.stack", h("h2", title), children);
const bar = (value, max) => h("progress", { value, max, "aria-hidden": "true" });

/** `picture` gives the <img> of an image id. `more` goes above the worst queries. */
export function resultView(result, picture, more) {
  const hasNsScore = result.ns_score != null;
  const worst = result.worst_queries.map((query) => ranking(query, hasNsScore, picture));
  return [
    h("p.soft", about(result)),
    h(".figures", figures(result)),
    h("p.soft", `${MEANINGS.interval} ${MEANINGS.distractors}`),
    setAside(result),
    (result.warnings ?? []).map((warning) => h("p.note.warning", warning)),
    h(
      ".columns",
      hasNsScore && histogram(result),
      hasNsScore && result.protocol === "ukbench" && published(result),
      result.setups?.length > 0 && setups(result),
      result.edits.length > 0 && edits(result),
      result.thresholds?.length > 0 && thresholds(result),
    ),
    more,
    section(
      "The worst queries",
      worst.length
        ? worst
        : h(
            "p.soft",
            result.map < 1
              ? "A read-only key is not shown them."
              : "Every query ranked all its matches first.",
          ),
    ),
  ];
}

function about({ protocol, queries, absent_queries, distractors, model, search }) {
  const parts = [
    protocol,
    `${digits(queries)} queries`,
    absent_queries && `${digits(absent_queries)} more whose object is absent`,
    count(distractors, "distractor"),
    `model ${model.name}`,
    `index ${search.index}`,
    search.rerank ? "reranked" : "plain search",
  ];
  return parts.filter(Boolean).join(" · ");
}

function setAside({ set_aside: [first], set_aside_count }) {
  if (!first) return null;
  const images = count(set_aside_count, "image");
  return h("p.soft", `${images} set aside, such as ${first.name}: ${first.reason}`);
}

function figures(result) {
  const figure = (label, value, meaning, note) =>
    h(
      ".panel.figure",
      h("span.soft", label),
      h("strong", fixed(value)),
      h("p", meaning),
      h("span.soft", note),
    );
  const interval = (ends) => `95% interval ${ends.map(fixed).join(" to ")}`;
  const deeper = `${fixed(result.recall_at_5)} within 5 results, ${fixed(result.recall_at_10)} within 10`;
  return [
    result.ns_score != null && [
      figure("NS-score", result.ns_score, MEANINGS.nsScore, interval(result.ns_score_interval)),
      figure(
        "Without distractors",
        result.ns_score_without_distractors,
        MEANINGS.withoutDistractors,
      ),
    ],
    figure("Recall at 1", result.recall_at_1, MEANINGS.recall, deeper),
    figure("mAP", result.map, MEANINGS.map, interval(result.map_interval)),
  ];
}

function histogram({ ns_histogram: counts, queries }) {
  const scores = counts[0] ? [4, 3, 2, 1, 0] : [4, 3, 2, 1];
  const rows = scores.map((score) => [score, digits(counts[score]), bar(counts[score], queries)]);
  return section(
    "Right results in the top four",
    h("p.soft", MEANINGS.histogram),
    table(["Score", "Queries", ""], rows, ".bars"),
  );
}

function published(result) {
  const rows = PUBLISHED.map(([name, ...scores]) => [name, ...scores.map(fixed)]);
  return section(
    "Shen et al. (2016), Table 4",
    h("p.soft", comparability(result)),
    table(["Method", "UK-Bench", "With MIRFlickr 1M"], rows),
  );
}

function comparability({ queries, distractors }) {
  const all = `${digits(UKBENCH_PHOTOS)} photos`;
  if (queries !== UKBENCH_PHOTOS) {
    const size = `this run has ${digits(queries)} of UK-Bench's ${all}`;
    return `Not comparable: ${size}, and a subset scores higher.`;
  }
  const first = "At full resolution the score without distractors is comparable";
  return distractors > NEARLY_ALL_MIRFLICKR
    ? `All ${all} were used. ${first}, and so is the other.`
    : `All ${all} were used. ${first}; the other needs all of MIRFlickr 1M.`;
}

function setups(result) {
  const head = ["Setup", "Queries", "mAP", "Precision at 1", "At 5", "At 10"];
  const columns = ["map", "precision_at_1", "precision_at_5", "precision_at_10"];
  const rows = result.setups.map((setup) => [
    setup.name,
    digits(setup.queries),
    ...columns.map((name) => fixed(setup[name])),
  ]);
  return section("By difficulty", h("p.soft", MEANINGS.setups), table(head, rows));
}

function edits(result) {
  const rows = result.edits.map(({ kind, strength, recall_at_1 }) => [
    kind,
    strength,
    fixed(recall_at_1),
    bar(recall_at_1, 1),
  ]);
  const head = ["Edit", "Strength", "Share", ""];
  return section(
    "Copies that found their original first",
    h("p.soft", MEANINGS.edits),
    table(head, rows, ".bars"),
  );
}

function thresholds(result) {
  const { measure } = result.thresholds[0];
  const head = [`Minimum ${measure}`, "Answered", "Right answers", "Absent, yet answered"];
  const rows = result.thresholds.map(({ value, answered, correct, absent_answered }) => [
    value,
    ...[answered, correct, absent_answered].map(share),
  ]);
  const explanation =
    `A query is answered if its first result reaches the minimum ${measure}. ` +
    (result.absent_queries
      ? "A query whose object is absent from the collection should get no answer."
      : "Add photos of things that are not in the collection to fill the last column.");
  return section("Choosing a threshold", h("p.soft", explanation), table(head, rows));
}

/** One query beside its first results. */
function ranking(query, hasNsScore, picture) {
  const figure = (kind, name, image, label) =>
    h(
      `figure${kind}`,
      { title: name },
      image ?? h(".absent"),
      h("figcaption", h("b", label), nameLine(name.split("/").at(-1))),
    );
  const stored = query.id == null ? null : picture(query.id);
  const asked = query.thumbnail && h("img", { alt: "", src: jpegAddress(query.thumbnail) });
  const isScene = query.edit?.startsWith(STORED_SCENE);
  const isEdited = query.edit && !isScene;
  const label = hasNsScore ? `Query · scored ${query.ns_score}` : "Query";
  const results = query.results.map((found) =>
    figure(found.correct ? ".right" : ".wrong", found.name, picture(found.id), verdict(found)),
  );
  const figures = h(
    ".ranking",
    figure(".query", query.name, isEdited ? asked : (asked ?? stored), label),
    isEdited && figure(".original", query.name, stored, "Its original"),
    results,
  );
  const caption = isScene
    ? "Sought among made scenes. Each result is shown by the photo that its scene holds."
    : query.edit && `Edit: ${query.edit}`;
  return h("div", caption && h("p.soft", caption), h(".scroll", { tabindex: 0 }, figures));
}

const jpegAddress = (base64) => `data:image/jpeg;base64,${base64}`;

/** With the measure that set the order: the confidence after a rerank, and else the cosine. */
function verdict({ correct, is_copy, confidence, score }) {
  const measure = confidence == null ? fixed(score) : `${Math.floor(100 * confidence + 1e-9)}%`;
  if (!correct) return `✗ Wrong · ${measure}`;
  return `✓ ${is_copy ? "A copy" : "Right"} · ${measure}`;
}
