// One search of the log: its photo, its answer, and the ways to correct it.
import { api, fetchBlob } from "./api.js";
import { button, count, dialog, fill, form, h } from "./dom.js";
import { percent } from "./matches.js";
import { picture, thumbnail } from "./pictures.js";

const RIGHT = "This is the right product";

/** If `grouped`, it stands for its whole group. `refresh` is called after each change. */
export function searchEntry(search, { grouped, signal, refresh }) {
  const path = `/v1/searches/${search.id}`;
  const photo = () => picture(fetchBlob(`${path}/photo`, { signal }), "The photo that was sent");
  const change = async (route, options) => {
    await api(route, options);
    await refresh();
  };
  const confirm = (item) =>
    change("/v1/feedback", { method: "POST", json: { search_id: search.id, item } });
  const takeBack = () => change(`${path}/feedback`, { method: "DELETE" });
  const erase = () => change(path, { method: "DELETE" });

  const isConfirmed = search.status === "confirmed";
  const asked = new Date(search.asked_at).toLocaleString();
  const standsForGroup = grouped && search.group_size > 1;
  const isRepeated = grouped && search.people > 1;
  const heading = h(
    ".row",
    h("h2", isRepeated ? `${search.people} people looked for this` : asked),
    search.miss && h("span.tag.caution", "Miss"),
    isRepeated && h("span.soft", `The latest: ${asked}`),
    standsForGroup &&
      h("a", { href: `#searches?group=${search.group}` }, `Show all ${search.group_size}`),
  );
  const results = search.results.map((result) =>
    productCard(result, signal, !isConfirmed && result.item !== null && confirm),
  );
  const actions = h(
    ".row",
    button("Another product…", () => pickItem(photo(), signal, confirm)),
    !isConfirmed && button("We do not sell this", () => confirm(null)),
    button(standsForGroup ? "Delete this one" : "Delete", erase, ".danger"),
  );
  const answer = results.length ? h("ul.products", results) : h("p.soft", "Nothing was found.");
  const said = feedbackLine(search, confirm, takeBack);
  return h("li.panel", photo(), h(".stack", heading, said, answer, actions));
}

function feedbackLine({ status, item, title }, confirm, takeBack) {
  if (status === "open") return null;
  const named = h("b", item === null ? "none of these" : (title ?? `${item}, which is gone`));
  if (status === "confirmed") {
    const verdict = item === null ? "Not sold here" : named;
    const undo = button("Take back", takeBack, ".link");
    return h(".row", h("span.tag.good", "Confirmed"), h("span", verdict), undo);
  }
  return h(
    ".row",
    h("span", "The shopper says: ", named),
    button("Approve", () => confirm(item)),
    button("Reject", takeBack),
  );
}

/** `id` is the picture's. Without `confirm`, it has no button. */
function productCard({ id, item, title, confidence }, signal, confirm) {
  const choose = confirm && title !== null && button(RIGHT, () => confirm(item), ".link");
  if (choose) choose.ariaLabel = `${RIGHT}: ${title}`;
  return h(
    "li",
    title !== null && id ? thumbnail(id, signal) : h(".gone"),
    h("span.title", { title }, title ?? "No longer there"),
    confidence != null && h("span.soft", `${percent(confidence)} confidence`),
    choose,
  );
}

async function pickItem(photo, signal, confirm) {
  const found = h("div", { "aria-live": "polite" });
  const choose = async (item) => {
    await confirm(item);
    box.close();
  };
  const find = async ({ words }) => {
    const params = { contains: words, limit: 12 };
    const { items, total } = await api("/v1/items", { params, signal });
    const cards = items.map(({ id, title, pictures }) =>
      productCard({ id: pictures[0], item: id, title }, signal, choose),
    );
    const summary = total
      ? `${items.length} of ${count(total, "product")}`
      : "No product was found.";
    fill(found, h("p.soft", summary), h("ul.products", cards));
  };
  const input = h("input", { type: "search", name: "words" });
  const field = h("label.grow", "Title or id", input);
  const box = dialog(
    "Choose the right product",
    ".wide.item-picker",
    h(".row", photo, h("h2.grow", "Which product is this?")),
    form(find, ".row.end", field, h("button", "Find")),
    found,
    h(
      ".actions",
      button("Cancel", () => box.close()),
    ),
  );
  await find({ words: "" });
}
