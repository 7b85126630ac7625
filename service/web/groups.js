// The groups view: the images by the thing that they show, to merge, split and name.
import { canWrite, ifWritable } from "./access.js";
import { goTo } from "./address.js";
import { api } from "./api.js";
import { comparing } from "./comparing.js";
import { button, checkbox, count, dialog, empty, fill, form, h, nameLine } from "./dom.js";
import { notify } from "./notices.js";
import { pagedList } from "./paging.js";
import { fullPicture, thumbnail } from "./pictures.js";
import { persistently } from "./polling.js";

const GROUPS_A_PAGE = 24;
const TILES_AT_FIRST = 24;

export async function groupsView(show, state, signal) {
  const alone = state.has("alone");
  const title = h("h1.grow", { tabindex: -1 }, "Groups");
  const panels = h(".things");
  const selection = selectionBar(decide, () => markSelected());
  const list = pagedList(GROUPS_A_PAGE, load, "groups");
  const progress = comparing("groups", undefined, list.refresh, signal);
  const aloneBox = checkbox("Show images that stand alone", "alone", alone);
  aloneBox.onchange = () => goTo("groups", alone ? {} : { alone: 1 });
  let drawn = new Map(); // by a group's JSON, so that a name that is being typed stays

  async function load(offset, limit) {
    const params = { offset, limit, alone, seconds: 0 };
    const found = await persistently(() => api("/v1/groups", { params, signal }), signal);
    const total = found.total - (alone ? found.alone : 0);
    title.textContent = total ? count(total, "group") : "Groups";
    draw(found.groups);
    progress.follow(found);
    const nothing = `No two of the ${count(found.images, "image")} show the same thing.`;
    const isEmpty = found.complete && !found.total;
    return { total: found.total, content: isEmpty ? empty("No groups", h("p", nothing)) : panels };
  }

  function draw(groups) {
    const before = drawn;
    drawn = new Map();
    for (const group of groups) {
      const key = JSON.stringify(group);
      drawn.set(key, before.get(key) ?? groupPanel(group, selection, decide, signal));
    }
    if ([...drawn.keys()].join() !== [...before.keys()].join()) fill(panels, [...drawn.values()]);
    markSelected();
  }

  function markSelected() {
    for (const panel of drawn.values()) panel.markSelected();
  }

  /** The focus then goes to the group of `imageId`, whose panel has been drawn anew. */
  async function decide(action, json, imageId) {
    await api(`/v1/groups/${action}`, { method: "POST", json });
    selection.clear();
    await list.refresh();
    ([...drawn.values()].find((panel) => panel.has(imageId)) ?? title).focus();
  }

  const hint = "Images of the same object or scene.";
  const how = " Select images to merge their groups, or to split them off.";
  show(
    h(
      ".stack",
      h(".row", title, aloneBox),
      h("p.soft", hint, canWrite() && how),
      progress,
      list,
      ifWritable(selection),
    ),
  );
  await list.refresh();
}

/** The selected images, which may be on several pages, and what can be done with them. */
function selectionBar(decide, onchange) {
  const chosen = new Map(); // each image's group, by the image's id
  const text = h("span.grow", { role: "status" });
  const merge = button("Merge", () => act("merge"), ".primary");
  const split = button("Split off", () => act("split"), ".primary");
  const clear = button("Clear", () => bar.clear());
  const bar = h(".panel.row.chosen-things", { hidden: true }, text, merge, split, clear);

  function act(action) {
    const images = [...chosen.keys()];
    return decide(action, { images }, images[0]);
  }

  function changed() {
    const groups = [...new Map([...chosen.values()].map((group) => [group.id, group])).values()];
    const isWhole = groups.length === 1 && groups[0].images.length === chosen.size;
    bar.hidden = chosen.size === 0;
    text.textContent = `${count(chosen.size, "image")} of ${count(groups.length, "group")}`;
    merge.hidden = groups.length < 2;
    split.hidden = groups.length !== 1 || groups[0].images.length < 2;
    split.textContent = isWhole ? "Dissolve the group" : "Split off";
    onchange();
  }

  bar.has = (image) => chosen.has(image.id);
  bar.toggle = (group, images) => {
    const areChosen = images.every(bar.has);
    for (const { id } of images) {
      if (areChosen) chosen.delete(id);
      else chosen.set(id, group);
    }
    changed();
  };
  bar.clear = () => {
    chosen.clear();
    changed();
  };
  return bar;
}

function groupPanel(group, selection, decide, signal) {
  const { id, name, decided, images } = group;
  const tiles = h(".tiles");
  const more = button(`Show all ${images.length}`, () => addTiles(images.length), ".link");

  function addTiles(end) {
    tiles.append(...images.slice(tiles.children.length, end).map(tile));
    more.hidden = end >= images.length;
    panel.markSelected();
  }
  function tile(image) {
    const onclick = () => (canWrite() ? selection.toggle(group, [image]) : enlarge([image]));
    const attributes = { type: "button", title: image.name, "aria-label": image.name, onclick };
    return h("button.tile", attributes, thumbnail(image.id, signal));
  }
  async function rename(values) {
    const given = values.name.trim();
    if (given === (name ?? "")) return;
    await decide("name", { image: id, name: given }, id);
    notify(given ? `The group is now the item “${given}”.` : `The group is no longer an item.`);
  }

  const field = h("input.grow", {
    name: "name",
    value: name,
    placeholder: "Name it, to make it an item",
    "aria-label": `Name of the group of ${images[0].name}`,
    autocomplete: "off",
  });
  const reset = () => decide("reset", { images: [id] }, id);
  const panel = h(
    "section.panel.stack.thing",
    { tabindex: -1, "aria-label": name ?? `Group of ${images[0].name}` },
    h(
      ".row",
      h("h2.grow", name ?? count(images.length, "image")),
      name && h("span.soft", count(images.length, "image")),
      name && h("span.tag.good", "Item"),
    ),
    tiles,
    h(
      ".row",
      more,
      button("Enlarge", () => enlarge(images), ".link"),
      ifWritable(
        button("Select all", () => selection.toggle(group, images), ".link"),
        decided && !name && button("Undo merges and splits", reset, ".link"),
      ),
    ),
    ifWritable(form(rename, ".row", field, h("button", name ? "Rename" : "Name"))),
  );
  panel.has = (imageId) => images.some((image) => image.id === imageId);
  panel.markSelected = () => {
    if (!canWrite()) return;
    for (const [place, each] of [...tiles.children].entries()) {
      each.ariaPressed = selection.has(images[place]);
    }
  };
  addTiles(TILES_AT_FIRST);
  return panel;
}

function enlarge(images) {
  const figure = (image) => h("figure", fullPicture(image), nameLine(image.name));
  const pages = pagedList(6, async (offset, size) => ({
    total: images.length,
    content: h(".columns.enlarged", images.slice(offset, offset + size).map(figure)),
  }));
  const close = button("Close", () => opened.close());
  const opened = dialog("The group's images", ".wide", pages, h(".actions", close));
  return pages.refresh();
}
