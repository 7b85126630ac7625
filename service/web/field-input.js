// An input for a field's name, which suggests the collection's own.
import { api } from "./api.js";
import { fill, h } from "./dom.js";

/** The names are fetched only when it gets the focus, since counting them reads every row. */
export function fieldInput(attributes, { withFileFacts = false } = {}) {
  const input = h("input", { list: "field-names", autocomplete: "off", ...attributes });
  const suggest = async () => {
    const { fields } = await api("/v1/fields", { params: { values: 0 } });
    const offered = fields.filter(({ name }) => withFileFacts || !name.startsWith("file."));
    fill(
      document.querySelector("#field-names"),
      offered.map(({ name }) => h("option", { value: name })),
    );
  };
  input.addEventListener("focus", suggest, { once: true });
  return input;
}
