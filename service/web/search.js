// The search view: the query and its options on one side, the answer on the other.
import { changed, redraw } from "./address.js";
import { api } from "./api.js";
import { corners, selectable } from "./box.js";
import { featuresNote } from "./collection-notes.js";
import { detections } from "./detect.js";
import { button, empty, fill, h, nameLine } from "./dom.js";
import { activeFilters } from "./filters.js";
import { answerHeading, matches } from "./matches.js";
import { failure } from "./notices.js";
import { photoQuery, storedQuery } from "./queries.js";
import { activeOptions, requestParameters, searchChips, searchOptions } from "./search-options.js";
import { changeSearch, hasQuery } from "./search-state.js";
import { photoPickers, startView } from "./start.js";
import { fetchModels, textModel, wordsBox } from "./words.js";

let rerankByDefault; // the server's setting, asked for once

/** Where the address does not say whether to rerank, and no option needs it, the server decides. */
async function withDefaults(state, signal) {
  if (["rerank", "verified_only", "min_confidence"].some((name) => state.has(name))) return state;
  rerankByDefault ??= (await api("/v1/collection", { signal })).rerank_by_default;
  return rerankByDefault ? state : changed(state, { rerank: "off" });
}

export async function searchView(show, address, signal) {
  if (!hasQuery(address)) return startView(show, signal);
  if (address.has("text")) return wordsView(show, address, signal);
  const state = await withDefaults(address, signal);
  const isPhoto = state.has("file");
  const kind = isPhoto && state.get("mode") === "detect" ? "detect" : "picture";
  const query = await (isPhoto ? photoQuery : storedQuery)(state, signal);
  if (!query) return show(missingQuery(state, kind));
  const models = await fetchModels(signal);

  const stage = h(".stage");
  const results = pendingResults();
  const panel = h(
    "section.panel.stack.query",
    { "aria-label": "Query" },
    isPhoto && modes(kind),
    stage,
    h(".about", nameLine(query.name), hint(kind, state), photoPickers("Choose another photo")),
    searchOptions(state, kind, models, textModel(models) && wordsBox(models)),
  );
  const answerSide = h(".stack", searchChips(state, kind), results);
  show(h(kind === "detect" ? ".search.detecting" : ".search", panel, answerSide));

  await showAnswer(results, signal, async () => {
    const drawing = drawPicture(query, stage, kind, state);
    const asking = query.ask(kind, requestParameters(state, kind));
    const [{ frame, drawQuery }, answer] = await Promise.all([drawing, asking]);
    signal.throwIfAborted();
    const context = { drawQuery, signal, kindModel: textModel(models), name: query.name };
    if (kind === "detect") return [featuresNote(signal, true), detections(answer, frame, context)];
    const note = state.get("rerank") !== "off" && featuresNote(signal, true);
    return [note, listing(answer, context, state, kind)];
  });
}

async function wordsView(show, state, signal) {
  const models = await fetchModels(signal);
  const results = pendingResults();
  const panel = h(
    "section.panel.stack",
    { "aria-label": "Query" },
    wordsBox(models, state.get("text")),
    photoPickers("Search by a photo"),
    searchOptions(state, "words", models),
  );
  show(h(".search", panel, h(".stack", searchChips(state, "words"), results)));
  await showAnswer(results, signal, async () => {
    const answer = await api("/v1/search", { params: requestParameters(state, "words"), signal });
    const kindModel = textModel(models);
    const wordsModel = state.get("model") ?? kindModel.name;
    return listing(answer, { signal, kindModel, wordsModel }, state, "words");
  });
}

function pendingResults() {
  const attributes = { "aria-label": "Results", "aria-live": "polite" };
  return h("section.stack", attributes, h("p.soft", "Searching…"));
}

async function showAnswer(results, signal, search) {
  try {
    fill(results, await search());
  } catch (error) {
    signal.throwIfAborted();
    fill(results, failure("The search failed", error, redraw));
  }
}

async function drawPicture(query, stage, kind, state) {
  const drawQuery = await query.load();
  const box = kind === "picture" && state.get("box");
  const outline = box ? corners(box.split(",").map(Number)) : null;
  const frame = drawQuery(outline);
  if (kind === "picture")
    selectable(frame, outline, (drawn) => changeSearch({ box: drawn.join() }));
  fill(stage, frame);
  return { frame, drawQuery };
}

/** The options stay in the address, and apply to the next photo, so they are shown. */
function missingQuery(state, kind) {
  const [title, reason] = state.has("file")
    ? ["The photo of this search is not here", "Only the tab that searched for it keeps it."]
    : ["The image of this search is gone", "It has been deleted from the collection."];
  const invitation = empty(title, h("p", reason), photoPickers("Choose a photo", ".primary"));
  return h(".stack", searchChips(state, kind), invitation);
}

function listing(answer, context, state, kind) {
  if (answer.results.length) {
    const { title, lists } = matches(answer.results, context);
    return [answerHeading(title, answer), lists];
  }
  const isNarrowed = activeFilters(state).length + activeOptions(state, kind).length > 0;
  const reason = isNarrowed
    ? "Nothing passes all the filters above. Remove one to see more."
    : "The collection holds no other image.";
  return empty("No match", h("p", answer.warning ?? reason));
}

function modes(kind) {
  const choice = (label, mode, pressed) =>
    h(
      "button",
      {
        type: "button",
        name: `mode-${mode}`,
        "aria-pressed": String(pressed),
        onclick: () => changeSearch({ mode, box: null }),
      },
      label,
    );
  return h(
    ".modes",
    choice("Best matches", null, kind !== "detect"),
    choice("Detect objects", "detect", kind === "detect"),
  );
}

function hint(kind, state) {
  if (kind === "detect") return h("p.soft", "Choose an outline to see that object's matches.");
  if (state.has("box")) {
    return button("Search the whole picture", () => changeSearch({ box: null }), ".link");
  }
  if (matchMedia("(any-pointer: coarse)").matches) return boxSwitch();
  return h("p.soft", "Drag a box to search one region.");
}

/** Until this is pressed, a finger on the picture scrolls the page. */
function boxSwitch() {
  const label = "Search one region";
  const toggle = () => {
    const isOn = element.closest(".query").classList.toggle("boxing");
    element.textContent = isOn ? "Drag a box on the picture, or cancel" : label;
  };
  const element = button(label, toggle, ".link");
  return element;
}
