// One image: its facts, its metadata, and deleting it.
import { api, fullPicture } from "./api.js";
import { button, dialog, form, h } from "./dom.js";
import { framed } from "./pictures.js";
import { searchFrom } from "./search.js";

export const facts = (image) =>
  `${image.width} × ${image.height} · ${Math.ceil(image.size / 1000).toLocaleString("en")} kB`;

export function details(image, onchange) {
  const rows = h(".stack", Object.entries(image.metadata).map(fieldRow));
  const finish = () => {
    box.close();
    return onchange();
  };
  const save = async () => {
    await api(`/v1/images/${image.id}`, {
      method: "PATCH",
      json: { metadata: changes(image.metadata, rows) },
    });
    await finish();
  };
  const box = dialog(
    image.name,
    ".wide",
    h(
      ".columns",
      h(".stage", framed(fullPicture(image.id), null, image)),
      form(
        save,
        ".stack",
        h("h2", image.name),
        h("p.soft", `${facts(image)} · added ${new Date(image.added_at).toLocaleDateString()}`),
        rows,
        h(
          "div",
          button(
            "Add a field",
            () => rows.appendChild(fieldRow(["", ""])).firstChild.focus(),
            ".link",
          ),
        ),
        h(
          ".actions",
          button("Find similar", () => searchFrom(image.id)),
          button("Delete", () => confirmDelete(image, finish), ".danger"),
          button("Close", () => box.close()),
          h("button.primary", "Save"),
        ),
      ),
    ),
  );
}

function fieldRow([name, value]) {
  const row = h(
    ".field",
    h("input", { "aria-label": "Field", placeholder: "Field", value: name, required: true }),
    h("input", { "aria-label": "Value", placeholder: "Value", value: String(value) }),
    h(
      "button",
      { type: "button", "aria-label": `Remove the field ${name}`, onclick: () => row.remove() },
      "×",
    ),
  );
  return row;
}

/** Only what was edited is sent, so untouched values keep their type. */
function changes(before, rows) {
  const changed = new Map(Object.keys(before).map((name) => [name, null]));
  for (const {
    children: [name, value],
  } of rows.children) {
    const same =
      name.value === name.defaultValue && value.value === value.defaultValue.replace(/[\r\n]/g, "");
    if (same) changed.delete(name.value);
    else changed.set(name.value, value.value);
  }
  return Object.fromEntries(changed);
}

function confirmDelete(image, ondeleted) {
  const remove = async () => {
    await api(`/v1/images/${image.id}`, { method: "DELETE" });
    box.close();
    await ondeleted();
  };
  const box = dialog(
    "Confirm",
    "",
    h("h2", `Delete ${image.name}?`),
    h(
      "p",
      image.uploaded
        ? "The collection holds the uploaded file, and it goes too."
        : "Its file stays where it is, and comes back if its folder is indexed again.",
    ),
    h(
      ".actions",
      button("Keep it", () => box.close()),
      button("Delete it", remove, ".danger"),
    ),
  );
}
