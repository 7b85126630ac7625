// The form of search options, and the API's parameters that follow from it.
import { checkbox, form, h } from "./dom.js";
import { changeSearch } from "./search-state.js";
import { modelChoice } from "./words.js";

const DEFAULT_RESULTS = 24;
const FOLDED = ["filter", "min_score", "k", "prefix", "name_has", "group_by"];
const CONFIDENCES = ["", "0.5", "0.7", "0.8", "0.9", "0.95", "0.99"];
const OWN_OPTIONS = {
  picture: ["min_confidence", "min_score", "verified_only", "box", "model"],
  detect: ["min_confidence"],
  words: ["text", "min_score", "model"],
};
const PHONE = "(max-width: 720px)"; // as in app.css

/** The parameters for text such as "colour=red; price<=20". */
export function filterParameters(text) {
  const conditions = (text ?? "").split(";").map((part) => part.trim());
  return conditions.filter(Boolean).map((condition) => ["filter", condition]);
}

/** A search's `kind` is "picture", "detect" or "words". Each takes its own options. */
export function requestParameters(state, kind) {
  const names = ["prefix", "group_by", ...OWN_OPTIONS[kind]];
  const parameters = [
    ["k", state.get("k") ?? DEFAULT_RESULTS],
    ...names.filter((name) => state.has(name)).map((name) => [name, state.get(name)]),
    // An input called "contains" would hide its form's method of that name.
    ["contains", state.get("name_has") ?? ""],
    ...filterParameters(state.get("filter")),
  ];
  if (kind === "picture") parameters.push(["rerank", state.get("rerank") !== "off"]);
  return parameters;
}

/** On a phone the form is folded while nothing in it is set, so that the answer is in view. */
export function searchOptions(state, kind, models) {
  const element = optionsForm(state, kind, models);
  if (!matchMedia(PHONE).matches) return element;
  const isSet =
    state.get("rerank") === "off" ||
    [...FOLDED, "verified_only", "min_confidence", "model"].some((name) => state.has(name));
  return h("details.options", { open: isSet }, h("summary", "Options"), element);
}

function optionsForm(state, kind, models) {
  const takes = (name) => OWN_OPTIONS[kind].includes(name);
  const input = (label, name, attributes) =>
    h("label", label, h("input", { name, value: state.get(name), ...attributes }));
  const share = { type: "number", min: 0, max: 1, step: "any", placeholder: "Any" };
  const folded = h(
    ".stack",
    input("Metadata filters, separated by ;", "filter", {
      placeholder: "colour=red|blue; price<=20",
    }),
    h(
      ".pair",
      takes("min_score") && input("Lowest score", "min_score", share),
      input("Results", "k", { type: "number", min: 1, placeholder: DEFAULT_RESULTS }),
      input("Name starts with", "prefix"),
      input("Name contains", "name_has"),
      input("One result per", "group_by", { placeholder: "Field" }),
      takes("box") && input("Region", "box", { placeholder: "x0,y0,x1,y1" }),
    ),
    h("button", "Apply"),
  );
  // A form leaves out the boxes that are not ticked.
  const unticked = kind === "picture" ? { rerank: "off", verified_only: null } : {};
  const usable = kind === "words" ? models.filter((model) => model.text) : models;
  const element = form(
    (values) => changeSearch({ ...unticked, ...values }),
    ".stack",
    takes("model") && modelChoice(usable, state.get("model"), models[0].images),
    kind === "picture" && [
      checkbox("Verify the best matches", "rerank", state.get("rerank") !== "off"),
      checkbox("Only verified matches", "verified_only", state.has("verified_only")),
    ],
    takes("min_confidence") && confidenceChoice(state.get("min_confidence") ?? ""),
    h(
      "details.options",
      { open: FOLDED.some((name) => state.has(name)) },
      h("summary", "Filters and threshold"),
      folded,
    ),
  );
  element.addEventListener("change", ({ target }) => {
    if (target.matches("select, [type=checkbox]")) element.requestSubmit();
  });
  return element;
}

function confidenceChoice(chosen) {
  const label = (value) => (value ? `${Math.round(100 * value)}%` : "Any");
  const values = new Set([...CONFIDENCES, chosen]); // an address may hold any other
  const options = [...values].map((value) =>
    h("option", { value, selected: value === chosen }, label(value)),
  );
  return h("label.inline", "Minimum confidence", h("select", { name: "min_confidence" }, options));
}
