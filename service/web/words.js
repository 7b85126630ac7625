// Search by words: its box, and the choice among the collection's models.
import { api } from "./api.js";
import { digits, form, h } from "./dom.js";
import { searchForWords } from "./search-state.js";

const ADD_COMMAND = "ticnn models add siglip2";

/** The collection's models, the default one first. */
export async function fetchModels(signal) {
  return (await api("/v1/models", { signal })).models;
}

export const textModel = (models) => models.find((model) => model.text);

/** The box for words, or how to get one. */
export function wordsBox(models, text) {
  if (!textModel(models)) {
    const command = h("code", ADD_COMMAND);
    return h("p.soft.words", "To search by words too, add a model that reads them: ", command);
  }
  const attributes = {
    type: "search",
    name: "text",
    value: text,
    required: true,
    maxlength: 1000,
    placeholder: "Describe a picture",
    "aria-label": "Search by words",
  };
  return form(
    (values) => searchForWords(values.text.trim()),
    ".row.words",
    h("input.grow", attributes),
    h("button", "Search"),
  );
}

/** A list of `models`, or nothing if there is no choice. The first one has an empty value. */
export function modelChoice(models, chosen, images) {
  if (models.length < 2) return null;
  const options = models.map(({ name, images: described }, index) => {
    const label = described < images ? `${name} (${digits(described)} images)` : name;
    return h("option", { value: index ? name : "", selected: name === chosen }, label);
  });
  return h("label.inline", "Model", h("select", { name: "model" }, options));
}
