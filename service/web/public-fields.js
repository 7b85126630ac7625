// Choosing the fields of items that a search key may see and filter by.
import { canWrite, ifWritable } from "./access.js";
import { api } from "./api.js";
import { button, count, dialog, form, h } from "./dom.js";
import { notify } from "./notices.js";

const ALWAYS_PUBLIC = ["title", "url", "price", "currency", "in_stock"];

export async function choosePublicFields() {
  const { fields } = await api("/v1/item-fields");
  const boxes = fields.map((field) => {
    const disabled = !canWrite() || ALWAYS_PUBLIC.includes(field.name);
    return h("input", { type: "checkbox", checked: field.public, disabled });
  });
  const rows = fields.map((field, index) =>
    h(
      "label.check",
      boxes[index],
      h("span", field.name),
      h("span.soft", count(field.count, "item")),
    ),
  );

  async function save() {
    for (const isPublic of [false, true]) {
      const names = fields
        .filter((field, index) => field.public !== isPublic && boxes[index].checked === isPublic)
        .map(({ name }) => name);
      const json = { fields: names, public: isPublic };
      if (names.length) await api("/v1/item-fields", { method: "PATCH", json });
    }
    box.close();
    notify("The public fields are saved.");
  }

  const box = dialog(
    "Public fields",
    ".of-view",
    h("h2", "Public fields"),
    h("p.soft", "A search key, and so any shopper, can see the ticked fields and filter by them."),
    form(
      save,
      ".stack",
      h(".public-fields", rows),
      h(
        ".actions",
        button(canWrite() ? "Cancel" : "Close", () => box.close()),
        ifWritable(h("button.primary", "Save")),
      ),
    ),
  );
}
