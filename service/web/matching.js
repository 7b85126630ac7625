// The matching view: which pictures of one source or collection another one holds.
import { canWrite, ifWritable } from "./access.js";
import { changed, goTo } from "./address.js";
import { api, collectionName, fetchBlob } from "./api.js";
import { comparing } from "./comparing.js";
import { button, digits, empty, fill, form, h } from "./dom.js";
import { saveFile } from "./files.js";
import { pairPanel, reviewer } from "./matching-pairs.js";
import { pagedList } from "./paging.js";
import { persistently } from "./polling.js";
import { fetchCollections } from "./switcher.js";

const PAIRS_A_PAGE = 24;
const LISTS = {
  maybe: { label: "Maybe", params: { status: "maybe" } },
  held: { label: "Held", params: { status: "held" } },
  new: { label: "New", params: { status: "new" } },
  decided: { label: "Decided", params: { decided: true } },
};

export async function matchingView(show, state, signal) {
  const { sources } = await api("/v1/sources", { signal });
  const collections = await fetchCollections(signal, true);
  const sides = Object.fromEntries(
    [...state].filter(([key]) => ["source", "against"].includes(key)),
  );
  const body = h(".stack");
  const hint = "Which pictures of a source or collection does another one already hold?";
  const chooser = sidesForm(sources, collections, sides);
  show(h(".stack", h("h1", "Matching"), !sides.source && h("p.soft", hint), chooser, body));
  if (sides.source) return showMatches(body, sides, state, signal);
  if (sources.length + collections.length < 3) {
    const remedy = "Index the other pictures as a source or a collection of their own.";
    fill(body, empty("Matching needs two sides", h("p", remedy)));
  }
}

function sidesForm(sources, collections, sides) {
  function select(name, ...first) {
    const option = (value, label) => h("option", { value, selected: value === sides[name] }, label);
    const others = collections.filter((each) => name === "source" || each.name !== collectionName);
    const choices = {
      Sources: sources.map((each) => option(each.name, each.name)),
      Collections: others.map((each) => option(`collection:${each.name}`, each.name)),
    };
    const groups = Object.entries(choices).map(
      ([label, options]) => options.length > 0 && h("optgroup", { label }, options),
    );
    return h("select", { name }, first, groups);
  }
  async function start(values) {
    if (canWrite()) await api("/v1/matches", { method: "POST", json: values });
    goTo("matching", changed({}, values));
  }
  const rest = h("option", { value: "" }, "The rest of this collection");
  return form(
    start,
    ".panel.row.end",
    h("label.grow", "Pictures of", select("source")),
    h("label.grow", "Against", select("against", rest)),
    h(sides.source ? "button" : "button.primary", "Match"),
  );
}

async function showMatches(body, sides, state, signal) {
  const shown = Object.hasOwn(LISTS, state.get("show")) ? state.get("show") : "maybe";
  const isReview = shown === "maybe" && canWrite();
  const tabs = Object.keys(LISTS).map((name) => {
    const tab = button("", () => goTo("matching", changed(state, { show: name })));
    return Object.assign(tab, { name, ariaPressed: name === shown });
  });
  const download = (route, name) => async () =>
    saveFile(await fetchBlob(`/v1/matches/${route}`, { params: sides }), name);
  const exports = h(
    ".row",
    { hidden: true },
    button("Download the table", download("list", "matches.csv"), ".link"),
    button("Download the report", download("report", "matches.html"), ".link"),
  );

  async function fetchMatches(offset, limit) {
    const params = { ...sides, ...LISTS[shown].params, offset, limit, seconds: 0 };
    const found = await persistently(() => api("/v1/matches", { params, signal }), signal);
    for (const tab of tabs) tab.textContent = `${LISTS[tab.name].label} ${digits(found[tab.name])}`;
    exports.hidden = !found.complete;
    progress.follow(found);
    return found;
  }

  function decide({ image, match_image }, decision) {
    const json = { ...sides, image: image.id, match: match_image?.id, decision };
    return api("/v1/matches/decide", { method: "POST", json });
  }

  function listed(match) {
    const action = (label, decision) =>
      button(label, () => decide(match, decision).then(list.refresh), ".link");
    const actions = match.decision
      ? [action("Take the decision back", null)]
      : [action("Confirm", "confirmed"), action("Reject", "rejected")];
    return pairPanel(match, signal, match.match_image && ifWritable(actions));
  }

  let drawn; // so that the pictures are not loaded again while the work goes on
  async function load(offset, limit) {
    const { matches, total, complete } = await fetchMatches(offset, limit);
    const key = JSON.stringify([matches, complete]);
    if (key !== drawn?.key) {
      const isEmpty = complete && !total;
      const content = isEmpty ? empty("No such picture") : h("ul.pairs", matches.map(listed));
      drawn = { key, content };
    }
    return { total, content: drawn.content };
  }

  const list = isReview
    ? reviewer(fetchMatches, decide, signal)
    : pagedList(PAIRS_A_PAGE, load, "matches");
  const progress = comparing("matches", sides, list.refresh, signal);
  fill(body, progress, h(".row", h(".row.grow.match-tabs", tabs), exports), list);
  await list.refresh();
}
