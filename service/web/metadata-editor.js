// An image's metadata as rows of inputs.
import { button, h } from "./dom.js";
import { fieldInput } from "./field-input.js";

export const shownValue = (value) => (Array.isArray(value) ? JSON.stringify(value) : String(value));

/** The element's `changes()` gives what to send, and `isEdited()` whether there is anything. */
export function metadataEditor(metadata) {
  const rows = h(".stack", Object.entries(metadata).map(fieldRow));
  const addField = () => rows.appendChild(fieldRow()).firstChild.focus();
  const element = h(".stack", rows, h("div", button("Add a field", addField, ".link")));
  const filled = () => [...rows.children].filter((row) => !row.isBlank());

  element.isEdited = () =>
    filled().length !== Object.keys(metadata).length || filled().some((row) => row.isEdited());

  /** Only what was edited is sent, so untouched values keep their type. A null removes a field. */
  element.changes = () => {
    checkNames(filled());
    const changed = new Map(Object.keys(metadata).map((name) => [name, null]));
    for (const row of filled()) {
      if (row.isEdited()) changed.set(row.name(), row.value());
      else changed.delete(row.name());
    }
    return Object.fromEntries(changed);
  };
  return element;
}

export function checkFieldName(name) {
  if (/=|[<>!]$/.test(name)) {
    throw new Error(`No filter could name the field ${name}. Leave out =, and a last <, > or !.`);
  }
}

function checkNames(rows) {
  const seen = new Set();
  for (const row of rows) {
    const name = row.name().normalize();
    if (!name || seen.has(name)) row.firstChild.focus();
    if (!name) throw new Error("A value has no field. Name its field, or remove its row.");
    if (seen.has(name)) {
      const remedy = 'Rename one, or give one a list such as ["red", "blue"].';
      throw new Error(`Two rows have the field ${name}, and only one could be kept. ${remedy}`);
    }
    if (row.isRenamed()) checkFieldName(name);
    seen.add(name);
  }
}

function fieldRow([storedName, storedValue] = ["", ""]) {
  const name = fieldInput({ "aria-label": "Field", placeholder: "Field", value: storedName });
  const text = shownValue(storedValue);
  const value = h("input", { "aria-label": "Value", placeholder: "Value", value: text });
  const remove = button("×", () => row.remove());
  remove.ariaLabel = `Remove the field ${storedName}`;
  const row = h(".field", name, value, remove);

  // An <input> drops line breaks, so edits are told from what it showed and not from what is stored.
  const [firstName, firstValue] = [name.value, value.value];
  row.isBlank = () => !name.value && !value.value;
  row.isRenamed = () => row.name() !== storedName;
  row.isEdited = () => row.isRenamed() || value.value !== firstValue;
  row.name = () => (name.value === firstName ? storedName : name.value.trim());
  row.value = () => (value.value === firstValue ? storedValue : entered(value.value, storedValue));
  return row;
}

/** A list is written as JSON. Other text in brackets stays text, unless it replaces a list. */
export function entered(text, before) {
  if (!text.startsWith("[") || !(Array.isArray(before) || text.startsWith('["'))) return text;
  try {
    return JSON.parse(text);
  } catch {
    throw new Error(`${text} is not a list. Write one like ["red", "blue"].`);
  }
}
