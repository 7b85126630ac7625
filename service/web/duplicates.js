// The duplicates view: groups of identical files and near-copies.
import { api } from "./api.js";
import { details, facts } from "./details.js";
import { count, digits, empty, fill, form, h } from "./dom.js";
import { card } from "./pictures.js";

const GROUPS_A_PAGE = 20;
const IMAGES_A_GROUP = 24;

export async function duplicatesView(show, state, signal) {
  const title = h("h1.grow", "Duplicates");
  const body = h(".stack", h("p.soft", "Comparing…"));
  const threshold = h("input", {
    name: "min_score",
    type: "number",
    min: 0.5,
    max: 1,
    step: "any",
    required: true,
  });
  const apply = (values) => {
    location.hash = address(state, { ...values, offset: 0 });
  };
  const label = h("label", "Lowest score of a near-copy", threshold);
  show(
    h(".stack", h(".row.end", title, form(apply, ".row.end", label, h("button", "Apply"))), body),
  );

  // The server compares for some seconds a request, and carries on at the next.
  async function load() {
    let found;
    do {
      found = await api("/v1/duplicates", { params: [...state, ["limit", GROUPS_A_PAGE]], signal });
      threshold.value ||= found.min_score;
      title.textContent = found.total
        ? `${count(found.total, "group")} of duplicates`
        : "Duplicates";
      const groups = found.groups.map((group) => groupPanel(group, load, signal));
      fill(body, status(found), h(".groups", groups), pageLinks(state, found.total));
    } while (!found.complete);
  }
  await load();
}

function address(state, changes) {
  return `#duplicates?${new URLSearchParams({ ...Object.fromEntries(state), ...changes })}`;
}

function status({ complete, checked, images, total }) {
  const all = count(images, "image");
  if (!complete) {
    const bar = h("progress", { max: images, value: checked });
    return h(".panel", bar, h("p.soft", `Compared ${digits(checked)} of ${all}.`));
  }
  if (total) return null;
  return empty("No duplicates", h("p", `None of the ${all} is a copy of another at this score.`));
}

function pageLinks(state, total) {
  const offset = Number(state.get("offset"));
  const link = (label, to) => h("a", { href: address(state, { offset: to }) }, label);
  return h(
    ".row",
    offset > 0 && link("← Previous", Math.max(0, offset - GROUPS_A_PAGE)),
    offset + GROUPS_A_PAGE < total && link("Next →", offset + GROUPS_A_PAGE),
  );
}

function groupPanel({ kind, score, images }, onchange, signal) {
  const title =
    kind === "identical"
      ? `${images.length} identical files`
      : `${images.length} near-copies · score ${score.toFixed(3)}`;
  const imageCard = (image) => {
    const onclick = () => details(image, onchange);
    return card(image, { action: "Open", onclick, signal }, h(".fields", facts(image)));
  };
  return h(
    "section.panel.stack",
    h("h2", title),
    h("ul.grid", images.slice(0, IMAGES_A_GROUP).map(imageCard)),
    images.length > IMAGES_A_GROUP && h("p.soft", `The first ${IMAGES_A_GROUP} are shown.`),
  );
}
