// The duplicates view: the groups a page at a time, and what concerns them all.
import { ifWritable } from "./access.js";
import { changed, goTo } from "./address.js";
import { api, fetchBlob } from "./api.js";
import { button, count, digits, empty, fill, form, h } from "./dom.js";
import { confirmRemoval, post, reviewDismissed, tellRemoved } from "./duplicate-actions.js";
import { groupPanel, space } from "./duplicate-group.js";
import { saveFile } from "./files.js";
import { pagedList } from "./paging.js";
import { pause, persistently } from "./polling.js";

const GROUPS_A_PAGE = 20;
const SECONDS_WHILE_INDEXING = 2;
const UNREAD_SHOWN = 20;

export async function duplicatesView(show, state, signal) {
  const scope = state.has("min_score") ? { min_score: state.get("min_score") } : {};
  const title = h("h1.grow", { tabindex: -1 }, "Duplicates");
  const tools = h(".row.tools");
  const gain = h("span.soft");
  const status = h(".stack", h("p.soft", "Comparing…"));
  const groups = h(".groups");
  let panels = new Map(); // by a group's JSON, so that an unchanged one is not drawn again
  let latest;

  async function load(offset, limit) {
    const params = { ...scope, offset, limit };
    latest = await persistently(() => api("/v1/duplicates", { params, signal }), signal);
    title.textContent = latest.total
      ? `${count(latest.total, "group")} of duplicates`
      : "Duplicates";
    fill(gain, latest.total > 0 && `${space(latest.bytes_to_gain)} to gain`);
    fill(status, notes(latest, refresh));
    fill(tools, latest.total > 0 && toolbar(latest, scope, refresh));
    drawGroups(latest.groups);
    return { total: latest.total, content: groups };
  }

  function drawGroups(found) {
    const before = panels;
    panels = new Map();
    for (const group of found) {
      const key = JSON.stringify(group);
      panels.set(key, before.get(key) ?? groupPanel(group, refresh, signal));
    }
    if ([...panels.keys()].join() !== [...before.keys()].join()) fill(groups, [...panels.values()]);
  }

  // The server compares for some seconds a request, and carries on at the next.
  let isFollowing = false;
  async function follow() {
    if (isFollowing) return;
    isFollowing = true;
    try {
      while (!latest.complete || latest.indexing) {
        await pause(latest.complete ? SECONDS_WHILE_INDEXING : 0, signal);
        await list.refresh();
      }
    } finally {
      isFollowing = false;
    }
  }

  // A decision takes away the button that had the focus. The group in that place then gets it.
  let place = null;
  const notePlace = ({ target }) => {
    if (!target.closest("dialog")) place = [...groups.children].indexOf(target.closest("section"));
  };
  function keepFocus() {
    const active = document.activeElement;
    const isLost = active === document.body || active.closest("dialog:not([open])");
    if (place === null || !isLost) return;
    (groups.children[Math.min(place, groups.children.length - 1)] ?? title).focus();
  }
  document.addEventListener("focusin", notePlace, { signal });
  document.addEventListener("close", keepFocus, { capture: true, signal });

  async function refresh() {
    await list.refresh();
    keepFocus();
    follow();
  }

  const list = pagedList(GROUPS_A_PAGE, load, "duplicates");
  show(h(".stack", h(".row", title, tools), h(".row", scoreForm(state), gain), status, list));
  await refresh();
}

function scoreForm(state) {
  const input = h("input", {
    name: "min_score",
    type: "number",
    min: 0.5,
    max: 1,
    step: "any",
    placeholder: "Any",
    value: state.get("min_score"),
  });
  const apply = (values) => goTo("duplicates", changed(state, values));
  const label = h("label.inline", "Lowest score of a near-copy", input);
  return form(apply, ".row.score-form", label, h("button", "Apply"));
}

function toolbar(found, scope, refresh) {
  async function download() {
    saveFile(await fetchBlob("/v1/duplicates/list", { params: scope }), "duplicates.csv");
  }
  function removeIdentical() {
    const question = `Keep one file of each of ${count(found.identical, "identical group")}?`;
    confirmRemoval(question, async () => {
      const result = await post("remove-identical");
      await refresh();
      return () => tellRemoved(result, refresh);
    });
  }
  return [
    found.complete && button("Download the list", download),
    found.identical > 0 && ifWritable(button("Remove all identical copies", removeIdentical)),
  ];
}

function notes({ complete, checked, images, total, indexing, unread, dismissed }, refresh) {
  const all = count(images, "image");
  return [
    indexing && h("p.note", "Indexing is still under way. This list follows it."),
    !complete &&
      h(
        ".panel",
        h("progress", { max: images, value: checked, "aria-label": "Comparing" }),
        h("p.soft", `Compared ${digits(checked)} of ${all}.`),
      ),
    unread.length > 0 &&
      h(
        "details.note.warning",
        h(
          "summary",
          `${count(unread.length, "original")} could not be read, so copies may be missing`,
        ),
        unread.slice(0, UNREAD_SHOWN).map(({ reason }) => h("p.soft", reason)),
      ),
    dismissed > 0 &&
      h(
        "p.soft",
        `Marked as not duplicates: ${count(dismissed, "time")}. `,
        ifWritable(button("Show them again", () => reviewDismissed(refresh), ".link")),
      ),
    complete &&
      !indexing &&
      !total &&
      empty("No duplicates", h("p", `None of the ${all} is listed as a copy of another.`)),
  ];
}
