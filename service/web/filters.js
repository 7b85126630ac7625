// The filters in a view's address, and the chips that show and remove them.
// `change` takes changes to the address, as `changed` in address.js does.
import { button, h } from "./dom.js";
import { chooseFilter, OPERATORS } from "./filter-dialog.js";

// An input called "contains" would hide its form's method of that name, hence "name_has".
const ON_NAMES = { name_has: "Name contains", prefix: "Name starts with" };
// The API's grammar of a filter.
const WITH_EQUALS = /^([^=]*[^=<>!])(>=|<=|!=|=)(.*)$/s;
const WITHOUT_EQUALS = /^([^=<>]+)([<>])([^=]*)$/s;
const BETWEEN_VALUES = /(?<!\\)\|/;

/** Each `where` holds one filter. An address may also list several in `filter`, parted by ";". */
function conditions(state) {
  const listed = (state.get("filter") ?? "").split(";").map((part) => part.trim());
  return [...listed, ...state.getAll("where")].filter(Boolean);
}

export function filterParameters(state) {
  return [
    ["prefix", state.get("prefix") ?? ""],
    ["contains", state.get("name_has") ?? ""],
    ...conditions(state).map((condition) => ["filter", condition]),
  ];
}

/** Each filter as { label, removal }, where `removal` is the change that takes it away. */
export function activeFilters(state) {
  const onNames = Object.entries(ON_NAMES)
    .filter(([name]) => state.get(name))
    .map(([name, label]) => ({
      label: `${label} ${visible(state.get(name))}`,
      removal: { [name]: null },
    }));
  const onFields = conditions(state).map((condition, _, all) => ({
    label: inWords(condition),
    removal: { filter: null, where: all.filter((other) => other !== condition) },
  }));
  return [...onNames, ...onFields];
}

/** `others` are further options that narrow the answer, in the form of `activeFilters`. */
export function filterBar(state, change, others = []) {
  const chip = ({ label, removal }) => {
    const remove = button("×", () => change(removal));
    remove.ariaLabel = `Remove: ${label}`;
    return h("li.chip", h("span", label), remove);
  };
  const add = ({ condition, ...onName }) => {
    const where = condition ? withCondition(conditions(state), condition) : conditions(state);
    change({ filter: null, where, ...onName });
  };
  return h(
    "ul.chips",
    { "aria-label": "Filters" },
    [...activeFilters(state), ...others].map(chip),
    h(
      "li",
      button("Add a filter", () => chooseFilter(add), ".link"),
    ),
  );
}

/** A further value for a field is another choice: "red", then "blue", means red or blue. */
function withCondition(present, added) {
  const [, field, operator, text] = added.match(WITH_EQUALS) ?? [];
  const start = `${field}=`;
  const earlier = operator === "=" && present.find((condition) => condition.startsWith(start));
  if (!earlier) return [...new Set([...present, added])];
  const values = new Set(`${earlier.slice(start.length)}|${text}`.split(BETWEEN_VALUES));
  return present.map((each) => (each === earlier ? start + [...values].join("|") : each));
}

function inWords(condition) {
  const parts = condition.match(WITH_EQUALS) ?? condition.match(WITHOUT_EQUALS);
  if (!parts) return condition;
  const [, field, operator, text] = parts;
  const values = text.split(BETWEEN_VALUES).map((value) => visible(value.replaceAll("\\|", "|")));
  return `${field.trim()} ${OPERATORS[operator]} ${values.join(" or ")}`;
}

/** In quotes, if it is empty or has spaces around it. */
const visible = (value) => (value && value === value.trim() ? value : `“${value}”`);
