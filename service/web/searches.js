// The search log: what was asked, misses first, and the score on the confirmed searches.
import { changed, goTo, redraw } from "./address.js";
import { api } from "./api.js";
import { button, count, dialog, digits, empty, fill, h, table } from "./dom.js";
import { pagedList } from "./paging.js";
import { poll } from "./polling.js";
import { searchEntry } from "./searches-entry.js";
import { isOpen, taskProgress } from "./tasks.js";

const PAGE = 20;
const SELECTIONS = { all: "All", misses: "Misses", waiting: "To approve", confirmed: "Confirmed" };
const KEPT =
  "Each photo is kept for 30 days, reduced and without EXIF, and only write keys can see it. " +
  "One that you confirm as a product stays until you take that back.";

export async function searchLogView(show, state, signal) {
  const only = state.get("only") ?? "all";
  const group = state.get("group");
  const actions = h(".row");
  const choices = h(".row");
  const note = h("p.note");

  async function load(offset, limit) {
    const grouped = !group && ["all", "misses"].includes(only);
    const params = { only, grouped, offset, limit, ...(group && { group }) };
    const page = await api("/v1/searches", { params, signal });
    fill(actions, actionsFor(page, state));
    fill(choices, page.counts.all > 0 && selectionButtons(page.counts, !group && only));
    fill(note, noteFor(page, list.refresh));
    const entries = page.searches.map((search) =>
      searchEntry(search, { grouped, signal, refresh: list.refresh }),
    );
    const content = entries.length ? h("ul.stack.search-log", entries) : nothingListed(page);
    return { total: page.total, content };
  }

  const list = pagedList(PAGE, load, "searches");
  await list.refresh();
  const score = h("section.panel.stack", { hidden: true });
  const title = h(".row", h("h1.grow", "Search log"), actions);
  show(h(".stack", title, h("p.soft", KEPT), note, score, choices, list));
  if (state.has("evaluation")) followEvaluation(state.get("evaluation"), score, signal);
}

async function turn(enabled) {
  await api("/v1/searches", { method: "PATCH", json: { enabled } });
  redraw();
}

function actionsFor({ enabled, counts }, state) {
  const evaluate = async () => {
    const json = { protocol: "searches", rerank: true };
    const { id } = await api("/v1/evaluations", { method: "POST", json });
    goTo("searches", changed(state, { evaluation: id }));
  };
  return [
    counts.confirmed > 0 && button("Evaluate on confirmed searches", evaluate),
    counts.all > 0 && button("Clear the log", askToClear, ".danger"),
    enabled
      ? button("Turn the log off", () => turn(false))
      : button("Turn the log on", () => turn(true), ".primary"),
  ];
}

function selectionButtons(counts, chosen) {
  return Object.entries(SELECTIONS).map(([only, label]) => {
    const choice = button(`${label} (${digits(counts[only])})`, () => goTo("searches", { only }));
    choice.ariaPressed = only === chosen;
    return choice;
  });
}

function noteFor({ enabled, counts, ungrouped }, refresh) {
  if (!ungrouped) return !enabled && counts.all > 0 && "The log is off: nothing new is added.";
  const more = button("Compare more", refresh, ".link");
  return [`Misses that are not yet compared with the others: ${digits(ungrouped)}. `, more];
}

function nothingListed({ enabled, counts }) {
  if (counts.all > 0) return empty("No such searches");
  if (enabled) return empty("No searches yet", h("p", "Searches by photo will appear here."));
  const use = "See what people look for and do not find, and teach the search the right answers.";
  return empty("The log is off", h("p", use));
}

function askToClear() {
  const clear = async () => {
    await api("/v1/searches/clear", { method: "POST" });
    box.close();
    redraw();
  };
  const box = dialog(
    "Clear the log",
    ".of-view",
    h("h2", "Erase the logged searches and their photos?"),
    h("p", "Those that are confirmed as a product stay. This cannot be undone."),
    h(
      ".actions",
      button("Cancel", () => box.close()),
      button("Erase", clear, ".danger"),
    ),
  );
}

async function followEvaluation(id, panel, signal) {
  const ask = () => api(`/v1/evaluations/${encodeURIComponent(id)}`, { signal });
  for await (const run of poll(ask, 0.5, signal)) {
    panel.hidden = false;
    const outcome = run.result ? scoreOf(run.result, run.id) : taskProgress(run);
    fill(panel, h("h2", "Score on the confirmed searches"), outcome);
    if (!isOpen(run)) return;
  }
}

function scoreOf(result, id) {
  const share = (value) => (value === null ? "–" : `${Math.round(100 * value)}%`);
  const threshold = result.suggested_threshold;
  const rows = result.thresholds.map(({ value, answered, correct, absent_answered }) => [
    value === threshold ? h("b", `${value} (suggested)`) : value,
    ...[answered, correct, absent_answered].map(share),
  ]);
  const head = ["Threshold", "Shown as a match", "Right among those", "Not sold, yet a match"];
  return [
    h(
      "p",
      "The right product comes first for ",
      h("b", share(result.recall_at_1)),
      ` of ${count(result.queries, "photo")}, each searched for without its own view. `,
      "Suggested threshold: ",
      h("b", threshold),
      ".",
    ),
    result.warnings.map((text) => h("p.caution", text)),
    h("details", h("summary", "Every threshold"), table(head, rows)),
    h(
      ".row",
      h("a", { href: `#camera-box?threshold=${threshold}` }, "Use it in the camera box"),
      h("a", { href: `#evaluation?id=${id}` }, "See the worst searches"),
    ),
  ];
}
