// The search view: the query and its options on one side, the answer on the other.
import { api, fullPicture, showBlob, upload } from "./api.js";
import { detections } from "./detect.js";
import { button, count, empty, fill, h } from "./dom.js";
import { featuresNote } from "./features-note.js";
import { picker } from "./files.js";
import { answerHeading, matches } from "./matches.js";
import { card, corners, framed, selectable } from "./pictures.js";
import { requestParameters, searchOptions } from "./search-options.js";
import { changeSearch, queryFile, rememberSearch, searchFor, searchFrom } from "./search-state.js";
import { fetchModels, textModel, wordsBox } from "./words.js";

const QUERY_FILES = "image/*,.heic,.heif,.jxl,.dng,.cr2,.cr3,.nef,.arw,.orf,.raf,.rw2,.pdf";

export async function searchView(show, state, signal) {
  const file = queryFile(state);
  const id = Number(state.get("id"));
  if (state.has("text")) return wordsView(show, state, signal);
  if (!file && !id) return landing(show, signal);
  rememberSearch(state);
  const models = await fetchModels(signal);

  const stored = file ? null : await storedQuery(id, show, signal);
  const drawQuery = (outline) =>
    framed(file ? preview(file) : fullPicture(stored), outline, stored);
  const detecting = Boolean(file) && state.get("mode") === "detect";
  const box = state.get("box");
  const frame = detecting
    ? drawQuery()
    : selectable(drawQuery(box && corners(box.split(",").map(Number))), (drawn) =>
        changeSearch({ box: drawn.join() }),
      );
  const results = pendingResults();
  const query = h(
    "section.panel.stack",
    { "aria-label": "Query" },
    file && modes(detecting),
    h(".stage", frame),
    h("p.soft", stored?.name ?? file.name, h("br"), hint(detecting, box)),
    pickers("Choose another photo"),
    searchOptions(state, detecting ? "detect" : "picture", models),
    textModel(models) && wordsBox(models),
  );
  show(h(detecting ? ".search.detecting" : ".search", query, results));

  try {
    const answer = await ask(file, id, detecting, state, signal);
    const context = { drawQuery, signal, kindModel: textModel(models) };
    fill(results, detecting ? detections(answer, frame, context) : listing(answer, context));
    const usesFeatures = detecting || state.get("rerank") !== "off";
    if (usesFeatures) results.prepend(featuresNote(signal, true));
  } catch (error) {
    fill(results, failure(error));
  }
}

async function wordsView(show, state, signal) {
  rememberSearch(state);
  const models = await fetchModels(signal);
  const results = pendingResults();
  const query = h(
    "section.panel.stack",
    { "aria-label": "Query" },
    wordsBox(models, state.get("text")),
    pickers("Search by a photo"),
    searchOptions(state, "words", models),
  );
  show(h(".search", query, results));
  try {
    const answer = await api("/v1/search", { params: requestParameters(state, "words"), signal });
    fill(results, listing(answer, { signal, kindModel: textModel(models) }));
  } catch (error) {
    fill(results, failure(error));
  }
}

function pendingResults() {
  const attributes = { "aria-label": "Results", "aria-live": "polite" };
  return h("section.stack", attributes, h("p.soft", "Searching…"));
}

const failure = (error) => empty("The search failed", h("p", h("span.error", error.message)));

/** A link to an image that is gone leads to the first screen, with the error. */
async function storedQuery(id, show, signal) {
  try {
    return await api(`/v1/images/${id}`, { signal });
  } catch (error) {
    await landing(show, signal);
    throw error;
  }
}

async function ask(file, id, detecting, state, signal) {
  const params = requestParameters(state, detecting ? "detect" : "picture");
  if (file) {
    const response = await upload(
      detecting ? "/v1/detect" : "/v1/query",
      file,
      {},
      { params, signal },
    );
    return response.json();
  }
  return api(`/v1/images/${id}/similar`, { params: [...params, ["exclude_self", true]], signal });
}

function listing(answer, context) {
  if (answer.results.length) {
    const { title, lists } = matches(answer.results, context);
    return [answerHeading(title, answer), lists];
  }
  const reason = "Nothing in the collection passes the thresholds and the filters.";
  return empty("No match", h("p", answer.warning ?? reason));
}

function modes(detecting) {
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
    choice("Best matches", null, !detecting),
    choice("Detect objects", "detect", detecting),
  );
}

function hint(detecting, box) {
  if (detecting) return "Choose an outline to see that object's matches.";
  if (box) return button("Search the whole picture", () => changeSearch({ box: null }), ".link");
  return "Drag a box to search one region.";
}

function pickers(label, kind) {
  const take = ([{ file }]) => searchFor(file);
  const isTouchScreen = matchMedia("(pointer: coarse)").matches;
  return h(
    ".row",
    picker(label, { accept: QUERY_FILES }, take, kind),
    isTouchScreen && picker("Take a photo", { accept: "image/*", capture: "environment" }, take),
  );
}

function preview(file) {
  const image = h("img", { alt: "The query", draggable: "false" });
  showBlob(image, file).then((drawn) => {
    if (!drawn) image.parentNode.replaceWith(h("p.soft", "This browser cannot show the file."));
  });
  return image;
}

async function landing(show, signal) {
  const params = { limit: 12, order: "newest" };
  const { images, total } = await api("/v1/images", { params, signal });
  if (!total) {
    const advice =
      "Add some photos first. Then show one here to find the same object or scene among them.";
    const link = h("a", { href: "#collection" }, "Add photos");
    return show(empty("The collection is empty", h("p", advice), link));
  }
  const models = await fetchModels(signal);
  const invitation = h(
    ".empty.drop",
    h("h1", "Find the same object or scene"),
    h(
      "p",
      `Drop or paste a photo to search ${count(total, "image")}, `,
      "however it was turned, scaled or cropped.",
    ),
    pickers("Choose a photo", ".primary"),
  );
  const recent = images.map((image) =>
    card(image, { action: "Search from", onclick: () => searchFrom(image.id), signal }),
  );
  show(
    h(
      ".stack",
      featuresNote(signal),
      invitation,
      wordsBox(models),
      h("h2", "Or start from a recent image"),
      h("ul.grid", recent),
    ),
  );
}
