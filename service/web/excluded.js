// The deleted images, which scans pass over until they are restored.
import { ifWritable } from "./access.js";
import { changed, goTo } from "./address.js";
import { api, fetchBlob } from "./api.js";
import { laterParts, restoreMany } from "./bulk.js";
import { button, count, empty, form, h } from "./dom.js";
import { pagedList } from "./paging.js";
import { fields, picture } from "./pictures.js";

const PAGE = 100;
const LARGEST_PAGE = 1000;

export async function excludedView(show, state, signal) {
  const contains = state.get("name_has") ?? "";
  const fetchPage = (offset, limit) =>
    api("/v1/excluded", { params: { contains, offset, limit }, signal });
  const title = h("h1.grow", "Deleted images");
  const restoreAll = button(contains ? "Restore all these" : "Restore all", restoreListed);

  async function restoreListed() {
    const ids = [];
    let page;
    do {
      page = await fetchPage(ids.length, LARGEST_PAGE);
      ids.push(...page.excluded.map(({ id }) => id));
    } while (ids.length < page.total);
    await restore(ids);
  }

  async function restore(ids) {
    await restoreMany(ids);
    await list.refresh();
  }

  function row(image) {
    const action = button("Restore", () => restore([image.id]));
    action.ariaLabel = `Restore ${image.name}`;
    const along = image.later_parts > 0 && h(".soft", `With ${laterParts(image.later_parts)}`);
    return h(
      "li.row",
      picture(fetchBlob(`/v1/excluded/${image.id}/thumbnail`, { signal })),
      h(".grow", image.name, along, fields(image)),
      ifWritable(action),
    );
  }

  async function load(offset, limit) {
    const { excluded, total, later_parts } = await fetchPage(offset, limit);
    title.textContent = total ? count(total + later_parts, "deleted image") : "Deleted images";
    restoreAll.hidden = total < 2;
    const content = total
      ? h("ul.panel.stack.deleted", excluded.map(row))
      : empty("Nothing to restore", !contains && h("p", "Images that you delete are listed here."));
    return { total, content };
  }

  const list = pagedList(PAGE, load, "deleted");
  await list.refresh();
  const find = (values) => goTo("deleted", changed(state, { name_has: values.name_has.trim() }));
  const input = h("input.grow", {
    type: "search",
    name: "name_has",
    value: contains,
    placeholder: "Any part of a name",
    "aria-label": "Name contains",
  });
  show(
    h(
      ".stack",
      h(".row", title, ifWritable(restoreAll)),
      h("p.soft", "Scans leave these out. A restored image has its old id and metadata."),
      h(".row", form(find, ".row.name-box", input, h("button", "Find"))),
      list,
    ),
  );
}
