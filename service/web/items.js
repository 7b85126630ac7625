// The items view: every product, and one of them with its pictures, variants and fields.
import { changed, goTo } from "./address.js";
import { api } from "./api.js";
import { button, count, empty, fill, form, h } from "./dom.js";
import { activeFilters, filterBar, filterParameters } from "./filters.js";
import { itemView } from "./item.js";
import { itemSummary } from "./item-summary.js";
import { pagedList } from "./paging.js";
import { thumbnail } from "./pictures.js";
import { choosePublicFields } from "./public-fields.js";

const PAGE = 48;

export async function itemsView(show, state, signal) {
  if (state.has("id")) return itemView(show, state.get("id"), signal);
  const change = (changes) => goTo("items", changed(state, changes));
  const isFiltered = activeFilters(state).length > 0;
  const title = h("h1.grow", "Items");
  const warning = h("p.note.warning");
  const tools = h(".row", titleBox(state, change), filterBar(state, change));
  const publicFields = button("Public fields", choosePublicFields);

  async function load(offset, limit) {
    const params = [...filterParameters(state), ["offset", offset], ["limit", limit]];
    const page = await api("/v1/items", { params, signal });
    title.textContent = count(page.total, "item");
    fill(warning, page.warning);
    tools.hidden = !page.total && !isFiltered;
    publicFields.hidden = tools.hidden;
    const cards = page.items.map((item) => itemCard(item, signal));
    const nothing = isFiltered ? empty("No item passes these filters") : welcome();
    return { total: page.total, content: page.total ? h("ul.grid.items", cards) : nothing };
  }

  const list = pagedList(PAGE, load, "items");
  try {
    await list.refresh();
  } catch (error) {
    if (error.status !== 422) throw error;
    fill(warning, error.message); // of a filter, which its chip can remove
  }
  show(h(".stack", h(".row", title, publicFields), tools, warning, list));
}

function itemCard(item, signal) {
  const [main] = item.pictures;
  const opener = h(
    "a.picture",
    { href: `#items?${new URLSearchParams({ id: item.id })}`, "aria-label": `Open ${item.title}` },
    main ? thumbnail(main, signal) : h("span.soft", "No picture"),
  );
  const counts = [count(item.pictures.length, "picture")];
  if (item.variants.length > 1) counts.push(count(item.variants.length, "variant"));
  const draft = !item.published && h("span.badge.missing", "Unpublished");
  return h("li.card", opener, h(".text", itemSummary(item), h(".soft", counts.join(" · ")), draft));
}

function titleBox(state, change) {
  const attributes = {
    type: "search",
    name: "name_has",
    value: state.get("name_has"),
    placeholder: "Words of a title or an id",
    "aria-label": "Title contains",
  };
  const find = (values) => change({ name_has: values.name_has.trim() });
  return form(find, ".row.name-box", h("input.grow", attributes), h("button", "Find"));
}

function welcome() {
  return empty(
    "This collection has no items",
    h("p", "An item is a product with its pictures, title and price. A search gives each once."),
    h(
      "p",
      "Index a shop's export with ",
      h("code", "ticnn index products.csv"),
      ", or a folder for each product with ",
      h("code", "ticnn index photos --item-by folder"),
      ".",
    ),
  );
}
