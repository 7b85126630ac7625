// One image: its facts, its metadata, and deleting it.
import { api, fullPicture } from "./api.js";
import { button, dialog, digits, form, h } from "./dom.js";
import { restore } from "./excluded.js";
import { notify } from "./notices.js";
import { openButton } from "./originals.js";
import { framed } from "./pictures.js";
import { searchFrom } from "./search-state.js";

export function facts({ width, height, size }) {
  return `${width} × ${height} · ${digits(Math.ceil(size / 1000))} kB`;
}

/** Opens the image's dialog. `onchange` is called after an edit, a deletion or its undoing. */
export function details(image, onchange) {
  const rows = h(".stack", Object.entries(image.metadata).map(fieldRow));
  const addField = () => rows.appendChild(fieldRow(["", ""])).firstChild.focus();

  async function save() {
    const json = { metadata: changes(image.metadata, rows) };
    await api(`/v1/images/${image.id}`, { method: "PATCH", json });
    box.close();
    await onchange();
  }

  async function ondeleted() {
    box.close();
    const undo = async () => {
      await restore(image.name);
      await onchange();
    };
    notify(`Deleted ${image.name}.`, { action: { label: "Restore", run: undo } });
    await onchange();
  }

  const editor = form(
    save,
    ".stack",
    h("h2", image.name),
    h("p.soft", `${facts(image)} · added ${new Date(image.added_at).toLocaleDateString()}`),
    image.location && h("p.soft", image.location),
    fileFacts(image.file),
    rows,
    h("div", button("Add a field", addField, ".link")),
    h(
      ".actions",
      openButton(image),
      button("Find similar", () => searchFrom(image.id)),
      button("Delete", () => confirmDelete(image, ondeleted), ".danger"),
      button("Close", () => box.close()),
      h("button.primary", "Save"),
    ),
  );
  const picture = h(".stage", framed(fullPicture(image), null, image));
  const box = dialog(image.name, ".wide", h(".columns", picture, editor));
}

/** Under the names that a filter takes. */
function fileFacts(file) {
  const lines = Object.entries(file).map(([name, value]) =>
    h("li", h("span.soft", `file.${name} `), [value].flat().join(", ")),
  );
  return lines.length > 0 && h("ul.facts", lines);
}

const shownValue = (value) => (Array.isArray(value) ? JSON.stringify(value) : String(value));

/** A list is edited as JSON. */
function enteredValue(text, before) {
  if (!Array.isArray(before) || !text.startsWith("[")) return text;
  try {
    return JSON.parse(text);
  } catch {
    throw new Error(`${text} is not a list. Write one like ["red", "blue"].`);
  }
}

function fieldRow([name, value]) {
  const onclick = () => row.remove();
  const row = h(
    ".field",
    h("input", { "aria-label": "Field", placeholder: "Field", value: name, required: true }),
    h("input", { "aria-label": "Value", placeholder: "Value", value: shownValue(value) }),
    h("button", { type: "button", "aria-label": `Remove the field ${name}`, onclick }, "×"),
  );
  return row;
}

/** Only what was edited is sent, so untouched values keep their type. A null removes a field. */
function changes(before, rows) {
  const changed = new Map(Object.keys(before).map((name) => [name, null]));
  for (const row of rows.children) {
    const [name, value] = row.children;
    const shown = value.defaultValue.replace(/[\r\n]/g, ""); // an <input> drops line breaks
    if (name.value === name.defaultValue && value.value === shown) changed.delete(name.value);
    else changed.set(name.value, enteredValue(value.value, before[name.defaultValue]));
  }
  return Object.fromEntries(changed);
}

function confirmDelete(image, ondeleted) {
  async function remove() {
    await api(`/v1/images/${image.id}`, { method: "DELETE", params: { exclude: true } });
    box.close();
    await ondeleted();
  }
  const consequence = image.uploaded
    ? "The uploaded file is kept for 30 days, and is then erased."
    : "Its file stays where it is, and later scans of its folder leave it out.";
  const standsForFile = !image.media_type.startsWith("image/") && !image.file_url.includes("#");
  const box = dialog(
    "Confirm",
    "",
    h("h2", `Delete ${image.name}?`),
    standsForFile && h("p", "The file's later pages or frames go with it."),
    h("p", consequence, " You can restore it from the collection's Deleted images."),
    h(
      ".actions",
      button("Keep it", () => box.close()),
      button("Delete it", remove, ".danger"),
    ),
  );
}
