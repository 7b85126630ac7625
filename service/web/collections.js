// The server's collections: opening, adding and removing them.
import { canManageServer } from "./access.js";
import { redraw } from "./address.js";
import { api, collectionName, DEFAULT_NAME } from "./api.js";
import { button, count, dialog, form, h } from "./dom.js";
import { addressIn, fetchCollections } from "./switcher.js";

const NAME_RULE = "Lower-case letters, digits, - and _";

export async function collectionsView(show, _state, signal) {
  const collections = await fetchCollections(signal, true);
  show(
    h(
      ".stack.setup",
      h(
        ".row",
        h("h1.grow", count(collections.length, "collection")),
        canManageServer() && button("Add a collection", askForName, ".primary"),
      ),
      h("p.soft", "Each has its own images, sources, models, jobs and keys."),
      h("ul.panel.entries", collections.map(row)),
    ),
  );
}

function row({ name, images }) {
  const remove = button("Remove", () => confirmRemoval(name, images));
  remove.ariaLabel = `Remove ${name}`;
  return h(
    "li.row",
    h(
      ".grow",
      h("a", { href: addressIn(name, "#collection") }, name),
      name === collectionName && h("span.tag.good", "Open"),
      h(".soft", images === null ? "It cannot be read" : count(images, "image")),
    ),
    canManageServer() && name !== DEFAULT_NAME && remove,
  );
}

function askForName() {
  async function add(values) {
    const { name } = await api("/v1/collections", { method: "POST", json: values });
    location.assign(addressIn(name, "#collection"));
  }
  const pattern = "[a-z0-9][a-z0-9_\\-]*";
  const attributes = { name: "name", required: true, pattern, maxlength: 40, title: NAME_RULE };
  const box = dialog(
    "Add a collection",
    ".of-view",
    h("h2", "Add a collection"),
    form(
      add,
      ".stack",
      h("label", "Name", h("input", { ...attributes, autocapitalize: "off", autocomplete: "off" })),
      h("p.soft", `${NAME_RULE}. It becomes part of the collection's addresses.`),
      h(
        ".actions",
        button("Cancel", () => box.close()),
        h("button.primary", "Add"),
      ),
    ),
  );
}

function confirmRemoval(name, images) {
  async function remove() {
    await api(`/v1/collections/${name}`, { method: "DELETE" });
    if (name === collectionName) return location.replace(addressIn(DEFAULT_NAME, "#collections"));
    await fetchCollections(undefined, true);
    box.close();
    redraw();
  }
  const box = dialog(
    "Remove a collection",
    ".of-view",
    h("h2", `Remove ${name}?`),
    h(
      "p",
      `Its ${count(images ?? 0, "image")}, its uploads and its keys are erased for good. `,
      "No file in a source is touched.",
    ),
    form(
      remove,
      ".stack",
      h("label", "Type its name to confirm", h("input", { required: true, pattern: name })),
      h(
        ".actions",
        button("Cancel", () => box.close()),
        h("button.danger", "Remove it"),
      ),
    ),
  );
}
