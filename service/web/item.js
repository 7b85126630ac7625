// One item: its pictures, variants and fields, and editing it.
import { ifWritable } from "./access.js";
import { goTo, redraw } from "./address.js";
import { api } from "./api.js";
import { details } from "./details.js";
import { button, checkbox, count, dialog, empty, form, h, table } from "./dom.js";
import { itemSummary } from "./item-summary.js";
import { thumbnail } from "./pictures.js";
import { searchFrom } from "./search-state.js";

const shown = (value) => [value ?? []].flat().join(", ");
const pathOf = ({ id }) => `/v1/items/${encodeURIComponent(id)}`;

export async function itemView(show, id, signal) {
  // By a parameter, since a browser would take an id such as ".." in a path for a folder.
  const [{ items }, { fields }] = await Promise.all([
    api("/v1/items", { params: { id }, signal }),
    api("/v1/item-fields", { signal }),
  ]);
  const back = h("a", { href: "#items" }, "All items");
  const item = items.find((each) => each.id === id);
  if (!item) return show(empty("There is no such item", h("p", back)));

  const [main] = item.pictures;
  const heading = h(
    ".row",
    h("h1.grow", item.title),
    main && button("Find similar", () => searchFrom(main)),
    item.source === null && ifWritable(button("Edit", () => edit(item))),
  );
  const publicNames = fields.filter((field) => field.public).map(({ name }) => name);
  show(
    h(
      ".stack.item",
      h("p", back),
      heading,
      facts(item),
      gallery("picture", item.pictures, signal),
      item.variants.length > 0 && variantTable(item.variants),
      Object.keys(item.fields).length > 0 && fieldTable(item.fields, publicNames),
      item.views.length > 0 && ifWritable(gallery("shopper's photo", item.views, signal)),
    ),
  );
}

function facts(item) {
  const [link, price] = itemSummary({ ...item, title: "Its page in the shop" });
  return h(
    ".row",
    price,
    item.in_stock && h("span.tag.good", "In stock"),
    !item.published && h("span.tag.caution", "Unpublished"),
    link.href ? link : null,
    h("span.soft", `Id ${item.id}`, item.source !== null && `, from the feed ${item.source}`),
  );
}

function gallery(noun, ids, signal) {
  const cards = ids.map((id, index) => {
    const onclick = async () => details(await api(`/v1/images/${id}`), redraw);
    const attributes = { type: "button", onclick, "aria-label": `Open ${noun} ${index + 1}` };
    return h("li.card", h("button.picture", attributes, thumbnail(id, signal)));
  });
  return h("section.stack", h("h2", count(ids.length, noun)), h("ul.grid", cards));
}

function variantTable(variants) {
  const columns = [...new Set(variants.flatMap(Object.keys))];
  const rows = variants.map((variant) => columns.map((name) => shown(variant[name])));
  return h("section.panel.stack", h("h2", count(variants.length, "variant")), table(columns, rows));
}

function fieldTable(fields, publicNames) {
  const rows = Object.entries(fields).map(([name, value]) => [
    name,
    h(".value", shown(value)),
    publicNames.includes(name.normalize())
      ? h("span.tag.good", "Public")
      : h("span.tag", "Private"),
  ]);
  const head = ["Field", "Value", "For shoppers"];
  return h("section.panel.stack", h("h2", "Fields"), table(head, rows, ".item-fields"));
}

/** Its pictures, variants and further fields stay as they are. */
function edit(item) {
  const input = (label, name, attributes = {}) =>
    h("label", label, h("input", { name, value: item[name], ...attributes }));
  const stocks = { null: "Not known", true: "In stock", false: "Out of stock" };
  const options = Object.entries(stocks).map(([value, label]) =>
    h("option", { value, selected: value === String(item.in_stock) }, label),
  );

  async function save(values) {
    const ofVariants = new Set(item.variants.flatMap(Object.keys));
    const json = {
      ...values,
      price: values.price === "" ? null : Number(values.price),
      in_stock: JSON.parse(values.in_stock),
      published: "published" in values,
      fields: Object.fromEntries(Object.entries(item.fields).filter(([n]) => !ofVariants.has(n))),
      variants: item.variants,
    };
    await api(pathOf(item), { method: "PUT", json });
    box.close();
    redraw();
  }

  async function remove() {
    await api(pathOf(item), { method: "DELETE" });
    box.close();
    goTo("items");
  }

  const box = dialog(
    "Edit the item",
    ".of-view",
    h("h2", "Edit the item"),
    form(
      save,
      ".stack",
      input("Title", "title"),
      input("Link", "url", { inputmode: "url" }),
      h(
        ".pair",
        input("Price", "price", { type: "number", step: "any" }),
        input("Currency", "currency"),
      ),
      h("label", "Stock", h("select", { name: "in_stock" }, options)),
      checkbox("Published: a search key can find it", "published", item.published),
      h("p.soft", "Removing the item leaves its pictures, and erases shoppers' photos of it."),
      h(
        ".actions",
        button("Remove the item", remove, ".danger"),
        button("Cancel", () => box.close()),
        h("button.primary", "Save"),
      ),
    ),
  );
}
