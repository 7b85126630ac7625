// Building a filter from the collection's own fields and values.
import { api } from "./api.js";
import { button, count, dialog, digits, fill, form, h } from "./dom.js";

export const OPERATORS = {
  "=": "is",
  "!=": "is not",
  ">=": "is at least",
  "<=": "is at most",
  ">": "is over",
  "<": "is under",
};
const NAME_OPERATORS = { name_has: "contains", prefix: "starts with" };
const FETCHED_VALUES = 200;
const OFFERED_VALUES = 12; // the others are suggested while typing

const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value));
const folded = (text) => text.trim().normalize().toLowerCase();

/** `onchoice` gets { condition }, in the API's form, or else { name_has } or { prefix }. */
export async function chooseFilter(onchoice) {
  const { fields } = await api("/v1/fields", { params: { values: FETCHED_VALUES } });
  const fieldOptions = fields.map(({ name, images }, index) =>
    h("option", { value: index }, `${name} (${count(images, "image")})`),
  );
  const fieldChoice = h("select", fieldOptions, h("option", { value: "" }, "The image's name"));
  const operator = h("select");
  const offered = h(".values");
  const suggestions = h("datalist", { id: "filter-values" });
  const typed = h("input", { list: suggestions.id, autocomplete: "off" });
  const field = () => fields[fieldChoice.value];
  const isEquality = () => ["=", "!="].includes(operator.value);

  function showField() {
    const operators = Object.entries(field() ? OPERATORS : NAME_OPERATORS);
    const common = field()?.common ?? [];
    fill(
      operator,
      operators.map(([value, label]) => h("option", { value }, label)),
    );
    fill(offered, common.slice(0, OFFERED_VALUES).map(valueChoice));
    fill(
      suggestions,
      common.map(({ value }) => h("option", { value: asText(value) })),
    );
    showOperator();
  }

  function showOperator() {
    offered.hidden = !isEquality();
    typed.placeholder = field() && !isEquality() ? "A number, or a date such as 2024-05-31" : "";
  }

  function condition() {
    const start = field().name + operator.value;
    if (!isEquality()) return start + typed.value.trim();
    const ticked = [...offered.querySelectorAll(":checked")].map((input) => input.value);
    const values = new Set([...ticked, ...spellings(typed.value, field())]);
    return start + [...values].map((value) => value.replaceAll("|", "\\|")).join("|");
  }

  async function add() {
    const isTicked = isEquality() && offered.querySelector(":checked");
    if (!typed.value.trim() && !isTicked) throw new Error("Choose or type a value.");
    const choice = field() ? { condition: condition() } : { [operator.value]: typed.value.trim() };
    // The server explains a filter that it cannot read, while it can still be corrected.
    if (field()) await api("/v1/images", { params: { filter: choice.condition, limit: 1 } });
    box.close();
    onchoice(choice);
  }

  fieldChoice.addEventListener("change", showField);
  operator.addEventListener("change", showOperator);
  showField();
  const box = dialog(
    "Add a filter",
    ".of-view",
    h("h2", "Add a filter"),
    !fields.length && h("p.soft", "No image has metadata yet, so only names can be filtered."),
    form(
      add,
      ".stack",
      h(".pair", labelled("Field", fieldChoice), labelled("Comparison", operator)),
      offered,
      labelled("Value", typed),
      suggestions,
      h(
        ".actions",
        button("Cancel", () => box.close()),
        h("button.primary", "Add"),
      ),
    ),
  );
}

function labelled(label, control) {
  control.ariaLabel = label; // else a list's options would count as part of its name
  return h("label", label, control);
}

function valueChoice({ value, images }) {
  const text = asText(value);
  const input = h("input", { type: "checkbox", value: text });
  const shown = text && text === text.trim() ? text : `“${text}”`;
  return h("label.check", input, h("span", shown), h("span.soft", digits(images)));
}

/** The stored values that typed text stands for, whatever their case and the spaces around them. */
function spellings(text, field) {
  if (!text.trim()) return [];
  const stored = field.common.map(({ value }) => asText(value));
  const alike = stored.filter((value) => folded(value) === folded(text));
  return alike.length ? alike : [text.trim()];
}
