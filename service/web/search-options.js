// The form of search options, and the API's parameters that follow from it.
import { checkbox, form, h } from "./dom.js";
import { fieldInput } from "./field-input.js";
import { filterBar, filterParameters } from "./filters.js";
import { changeSearch } from "./search-state.js";
import { modelChoice } from "./words.js";

const DEFAULT_RESULTS = 24;
const FOLDED = ["min_score", "k", "group_by", "every_picture"];
const CONFIDENCES = ["", "0.1", "0.3", "0.5", "0.7", "0.8", "0.9", "0.95", "0.99"];
const OWN_OPTIONS = {
  picture: ["group_by", "min_confidence", "min_score", "verified_only", "box", "model"],
  detect: ["group_by", "min_confidence"],
  words: ["group_by", "text", "min_score", "model"],
};
const asPercent = (share) => `${Math.round(100 * share)}%`;
// The options that narrow an answer, each with the text of its chip.
const NARROWING = {
  group_by: (field) => `One result per ${field}`,
  min_confidence: (share) => `Confidence at least ${asPercent(share)}`,
  min_score: (score) => `Score at least ${score}`,
  verified_only: () => "Only verified",
  box: () => "One region",
};
const PHONE = "(max-width: 720px)"; // as in phone.css

/** A search's `kind` is "picture", "detect" or "words". Each takes its own options. */
export function requestParameters(state, kind) {
  const given = OWN_OPTIONS[kind].filter((name) => state.has(name));
  const parameters = [
    ["k", state.get("k") ?? DEFAULT_RESULTS],
    ...given.map((name) => [name, state.get(name)]),
    ...filterParameters(state),
  ];
  if (kind === "picture") parameters.push(["rerank", state.get("rerank") !== "off"]);
  if (kind !== "detect" && state.has("every_picture")) parameters.push(["by_item", false]);
  return parameters;
}

/** The options in force that narrow the answer, in the form of `activeFilters`. */
export function activeOptions(state, kind) {
  return Object.entries(NARROWING)
    .filter(([name]) => state.has(name) && OWN_OPTIONS[kind].includes(name))
    .map(([name, label]) => ({ label: label(state.get(name)), removal: { [name]: null } }));
}

export function searchChips(state, kind) {
  return filterBar(state, changeSearch, activeOptions(state, kind));
}

/** On a phone the form and what follows it are folded, so that the answer is in view. */
export function searchOptions(state, kind, models, ...following) {
  const content = h(".stack", optionsForm(state, kind, models), following);
  if (!matchMedia(PHONE).matches) return content;
  return h("details.options", h("summary", "Options"), content);
}

function optionsForm(state, kind, models) {
  const takes = (name) => OWN_OPTIONS[kind].includes(name);
  const input = (label, name, attributes) =>
    h("label", label, h("input", { name, value: state.get(name), ...attributes }));
  const share = { type: "number", min: 0, max: 1, step: "any", placeholder: "Any" };
  const group = { name: "group_by", value: state.get("group_by"), placeholder: "Field" };
  const folded = h(
    ".stack",
    h(
      ".pair",
      takes("min_score") && input("Lowest score", "min_score", share),
      input("Results", "k", { type: "number", min: 1, placeholder: DEFAULT_RESULTS }),
      h("label", "One result per", fieldInput(group, { withFileFacts: true })),
      takes("box") && input("Region", "box", { placeholder: "x0,y0,x1,y1" }),
    ),
    kind !== "detect" &&
      checkbox("Every picture of an item", "every_picture", state.has("every_picture")),
    h("button", "Apply"),
  );
  // A form leaves out the boxes that are not ticked.
  const unticked = kind === "picture" ? { rerank: "off", verified_only: null } : {};
  const usable = kind === "words" ? models.filter((model) => model.text) : models;
  const element = form(
    (values) =>
      changeSearch({
        every_picture: null,
        ...unticked,
        ...values,
        group_by: values.group_by.trim(),
      }),
    ".stack",
    takes("model") && modelChoice(usable, state.get("model"), models[0].images),
    kind === "picture" && [
      checkbox("Verify the best matches", "rerank", state.get("rerank") !== "off"),
      checkbox("Only verified matches", "verified_only", state.has("verified_only")),
    ],
    takes("min_confidence") && confidenceChoice(state.get("min_confidence") ?? "", kind),
    h(
      "details.options",
      { open: FOLDED.some((name) => state.has(name)) },
      h("summary", "More options"),
      folded,
    ),
  );
  element.addEventListener("change", ({ target }) => {
    if (target.matches("select, [type=checkbox]")) element.requestSubmit();
  });
  return element;
}

function confidenceChoice(chosen, kind) {
  const unset = kind === "detect" ? "Default (50%)" : "Any";
  const values = new Set([...CONFIDENCES, chosen]); // an address may hold any other
  const options = [...values].map((value) =>
    h("option", { value, selected: value === chosen }, value ? asPercent(value) : unset),
  );
  return h("label.inline", "Minimum confidence", h("select", { name: "min_confidence" }, options));
}
