// One image: its facts, its metadata, and deleting it.
import { canWrite, ifWritable } from "./access.js";
import { api } from "./api.js";
import { restoreMany } from "./bulk.js";
import { button, dialog, digits, fill, form, h, requestClose } from "./dom.js";
import { metadataEditor, shownValue } from "./metadata-editor.js";
import { notify } from "./notices.js";
import { downloadButton, openButton } from "./originals.js";
import { framed, fullPicture, inWords } from "./pictures.js";
import { searchFrom } from "./search-state.js";

export function facts({ width, height, size }) {
  return `${width} × ${height} · ${digits(Math.ceil(size / 1000))} kB`;
}

/** Opens the image's dialog. `onchange` is called after an edit, a deletion or its undoing. */
export function details(image, onchange) {
  const editor = canWrite() ? metadataEditor(image.metadata) : null;
  const picture = h(".stage", framed(fullPicture(image), null, image));
  let seen = image; // as the user last saw it

  /** If the image has changed since it was seen, this shows how, and throws with the `advice`. */
  async function change(options, advice) {
    const path = `/v1/images/${image.id}`;
    try {
      await api(path, { ...options, version: seen.version });
    } catch (error) {
      if (error.status !== 412) throw error;
      const before = seen;
      seen = await api(path);
      if (seen.sha256 !== before.sha256) fill(picture, framed(fullPicture(seen), null, seen));
      throw new Error(`This image has changed meanwhile. ${difference(before, seen)} ${advice}`);
    }
    box.close();
  }

  async function save() {
    const json = { metadata: editor.changes() };
    await change({ method: "PATCH", json }, "Save again to put your edits on top.");
    onchange(); // not waited for, since the user may be on the way to another view
  }

  /** Closes the dialog and goes on with `next`, once the user has said what becomes of any edits. */
  async function leave(next = () => {}) {
    const choice = editor?.isEdited() ? await askAboutEdits() : "discard";
    if (choice === "save") await save();
    else if (choice === "discard") box.close();
    if (choice) next();
  }

  async function remove() {
    try {
      await change({ method: "DELETE", params: { exclude: true } }, "It was not deleted.");
    } catch (error) {
      if (error.status !== 404) throw error;
      box.close(); // it is gone already, which is what was asked for
    }
    const undo = async () => {
      await restoreMany([image.id]);
      await onchange();
    };
    notify(`Deleted ${image.name}.`, { action: { label: "Restore", run: undo } });
    await onchange();
  }

  const fields = form(
    save,
    ".stack",
    h("h2", image.name),
    h("p.soft", `${facts(image)} · added ${new Date(image.added_at).toLocaleDateString()}`),
    image.location && h("p.soft", image.location),
    image.missing &&
      h("p.note.warning", "Its file is gone. Searches leave it out until the file is back."),
    itemLinks(image),
    h("div", downloadButton(image)),
    factList(image.file, "file.", inWords),
    editor ?? factList(image.metadata, "", shownValue),
    h(
      ".actions",
      openButton(image),
      button("Find similar", () => leave(() => searchFrom(image.id))),
      ifWritable(button("Delete", () => confirmDelete(image, remove), ".danger")),
      button("Close", () => leave()),
      ifWritable(h("button.primary", "Save")),
    ),
  );
  const box = dialog(image.name, ".wide.details", h(".columns", picture, fields));
  guardEdits(box, () => editor?.isEdited(), leave);
}

/** It is hidden unless the image is a picture of an item. */
function itemLinks(image) {
  const line = h("p", { hidden: true });
  api("/v1/items", { params: { image: image.id } }).then(({ items }) => {
    const link = ({ id, title }, place) => [
      place > 0 && ", ",
      h("a", { href: `#items?${new URLSearchParams({ id })}` }, title),
    ];
    fill(line, "A picture of ", items.map(link));
    line.hidden = !items.length;
  });
  return line;
}

function difference(before, now) {
  if (now.sha256 !== before.sha256) return "Its file is now another, which is shown here.";
  const lines = Object.entries(now.metadata).map(([name, value]) => `${name}: ${inWords(value)}`);
  return lines.length ? `Its metadata is now ${lines.join(" · ")}.` : "It has no metadata now.";
}

/** Escape, Back and closing the tab must not drop edits unasked. */
function guardEdits(box, isEdited, leave) {
  const closed = new AbortController();
  const refuse = (event) => {
    if (isEdited()) event.preventDefault();
  };
  addEventListener("beforeunload", refuse, { signal: closed.signal });
  box.addEventListener("close", () => closed.abort());
  cancelOnEscape(box);
  box.addEventListener("cancel", (event) => {
    refuse(event);
    if (event.defaultPrevented && !document.querySelector("dialog.unsaved[open]")) leave();
  });
}

/** Left to itself, Chromium lets a repeated Escape close every dialog, whatever they answer. */
function cancelOnEscape(box) {
  box.addEventListener("keydown", (event) => {
    if (event.key !== "Escape") return;
    event.preventDefault();
    requestClose(box);
  });
}

/** Resolves to "save", "discard", or "" to keep editing. */
function askAboutEdits() {
  const choice = (label, value, kind) => button(label, () => box.close(value), kind);
  const box = dialog(
    "Unsaved edits",
    ".unsaved",
    h("h2", "Save your edits to the metadata?"),
    h(
      ".actions",
      choice("Keep editing", ""),
      choice("Discard them", "discard", ".danger"),
      choice("Save them", "save", ".primary"),
    ),
  );
  cancelOnEscape(box);
  return new Promise((resolve) => box.addEventListener("close", () => resolve(box.returnValue)));
}

/** Under the names that a filter takes. */
function factList(values, prefix, show) {
  const lines = Object.entries(values).map(([name, value]) =>
    h("li", h("span.soft", `${prefix}${name} `), show(value)),
  );
  return lines.length > 0 && h("ul.facts", lines);
}

function confirmDelete(image, remove) {
  const confirmed = () => {
    box.close();
    return remove();
  };
  const consequence = image.uploaded
    ? "The uploaded file is kept for 30 days, and is then erased."
    : "Its file stays where it is, and later scans of its folder leave it out.";
  const standsForFile = !image.media_type.startsWith("image/") && !image.file_url.includes("#");
  const box = dialog(
    "Confirm",
    ".of-view",
    h("h2", `Delete ${image.name}?`),
    standsForFile && h("p", "The file's later pages or frames go with it."),
    h("p", consequence, " You can restore it from the collection's Deleted images."),
    h(
      ".actions",
      button("Keep it", () => box.close()),
      button("Delete it", confirmed, ".danger"),
    ),
  );
}
