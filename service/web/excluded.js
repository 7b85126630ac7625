// The deleted images, which scans pass over until they are restored.
import { api } from "./api.js";
import { button, count, empty, fill, form, h } from "./dom.js";
import { notify } from "./notices.js";
import { fields } from "./pictures.js";

const LISTED = 200;

/** Says how it went: an image whose file is out of reach cannot come back at once. */
export async function restore(name) {
  const { names, waiting } = await api("/v1/restore", { method: "POST", json: { names: [name] } });
  if (names.length) notify(`Restored ${name}.`);
  else notify(waiting[0]?.reason ?? `${name} is not among the deleted images.`, { isError: true });
}

export async function excludedView(show, state, signal) {
  const prefix = state.get("prefix") ?? "";
  const title = h("h1.grow", "Deleted images");
  const body = h(".stack");

  function row(image) {
    const onclick = async () => {
      await restore(image.name);
      await load();
    };
    const action = button("Restore", onclick);
    action.ariaLabel = `Restore ${image.name}`;
    return h("li.row", h(".grow", image.name, h(".soft", fields(image))), action);
  }

  async function load() {
    const params = { prefix, limit: LISTED };
    const { excluded, total } = await api("/v1/excluded", { params, signal });
    title.textContent = total ? count(total, "deleted image") : "Deleted images";
    fill(
      body,
      total ? h("ul.panel.stack.deleted", excluded.map(row)) : empty("Nothing to restore"),
      total > LISTED && h("p.soft", `The first ${LISTED} are shown. Filter by name for others.`),
    );
  }

  const apply = (values) => {
    location.hash = `deleted?${new URLSearchParams(values)}`;
  };
  const input = h("label.grow", "Name starts with", h("input", { name: "prefix", value: prefix }));
  show(
    h(
      ".stack",
      h(".row", title, h("a", { href: "#collection" }, "Back to the collection")),
      h("p.soft", "Scans leave these out. A restored image has its old id and metadata."),
      form(apply, ".row.end", input, h("button", "Filter")),
      body,
    ),
  );
  await load();
}
