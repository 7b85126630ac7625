// The deleted images, which scans pass over until they are restored.
import { ifWritable } from "./access.js";
import { changed, goTo } from "./address.js";
import { api } from "./api.js";
import { restoreMany } from "./bulk.js";
import { button, count, empty, form, h } from "./dom.js";
import { notify } from "./notices.js";
import { pagedList } from "./paging.js";
import { fields } from "./pictures.js";

const PAGE = 100;
const LARGEST_PAGE = 1000;

/** Says how it went: an image whose file is out of reach cannot come back at once. */
export async function restore(name) {
  const { names, waiting } = await api("/v1/restore", { method: "POST", json: { names: [name] } });
  if (names.length) notify(`Restored ${name}.`);
  else notify(waiting[0]?.reason ?? `${name} is not among the deleted images.`, { isError: true });
}

export async function excludedView(show, state, signal) {
  const contains = state.get("name_has") ?? "";
  const fetchPage = (offset, limit) =>
    api("/v1/excluded", { params: { contains, offset, limit }, signal });
  const title = h("h1.grow", "Deleted images");
  const restoreAll = button(contains ? "Restore all these" : "Restore all", restoreListed);

  async function restoreListed() {
    const names = [];
    let page;
    do {
      page = await fetchPage(names.length, LARGEST_PAGE);
      names.push(...page.excluded.map(({ name }) => name));
    } while (names.length < page.total);
    await restoreMany(names);
    await list.refresh();
  }

  function row(image) {
    const onclick = async () => {
      await restore(image.name);
      await list.refresh();
    };
    const action = button("Restore", onclick);
    action.ariaLabel = `Restore ${image.name}`;
    return h("li.row", h(".grow", image.name, h(".soft", fields(image))), ifWritable(action));
  }

  async function load(offset, limit) {
    const { excluded, total } = await fetchPage(offset, limit);
    title.textContent = total ? count(total, "deleted image") : "Deleted images";
    restoreAll.hidden = total < 2;
    const content = total
      ? h("ul.panel.stack.deleted", excluded.map(row))
      : empty("Nothing to restore");
    return { total, content };
  }

  const list = pagedList(PAGE, load, "deleted");
  await list.refresh();
  const find = (values) => goTo("deleted", changed(state, { name_has: values.name_has.trim() }));
  const input = h("input", { type: "search", name: "name_has", value: contains });
  show(
    h(
      ".stack",
      h(".row", title, ifWritable(restoreAll)),
      h("p.soft", "Scans leave these out. A restored image has its old id and metadata."),
      form(find, ".row.end", h("label.grow", "Name contains", input), h("button", "Find")),
      list,
    ),
  );
}
