// Sending decisions about duplicates to the server.
import { api } from "./api.js";
import { restoreMany } from "./bulk.js";
import { button, count, dialog, h } from "./dom.js";
import { notify } from "./notices.js";
import { thumbnail } from "./pictures.js";

const PICTURES_A_DECISION = 4;

export const post = (action, json) => api(`/v1/duplicates/${action}`, { method: "POST", json });

/**
 * `remove` gives a function that tells the outcome, once the dialog has closed.
 * `warnings` are sentences about what would be lost.
 */
export function confirmRemoval(question, remove, warnings = []) {
  async function confirmed() {
    let tell;
    try {
      tell = await remove();
    } finally {
      box.close();
    }
    tell();
  }
  const box = dialog(
    question,
    ".of-view",
    h("h2", question),
    warnings.map((text) => h("p.note.warning", text)),
    h(
      "p",
      "The others leave the collection, and the keeper gains the metadata that only they had.",
    ),
    h(
      "p.soft",
      "No file is touched. An upload can be restored for 30 days. To move the files aside, run ",
      h("code", "ticnn duplicates --move-to DIR"),
      ".",
    ),
    h(
      ".actions",
      button("Cancel", () => box.close()),
      button("Remove them", confirmed, ".primary"),
    ),
  );
}

export function tellRemoved({ ids, skipped }, refresh) {
  const run = async () => {
    await restoreMany(ids);
    await refresh();
  };
  const left =
    skipped.length && ` ${count(skipped.length, "group")} left alone. ${skipped[0].reason}`;
  notify(`Removed ${count(ids.length, "image")}.${left || ""}`, {
    isError: skipped.length > 0,
    action: ids.length > 0 ? { label: "Restore", run } : null,
  });
}

/** Lists the "not duplicates" decisions, so that each can be taken back. */
export async function reviewDismissed(refresh) {
  const { decisions } = await api("/v1/duplicates/dismiss");
  const list = h("ul.stack.dismissed");

  function row({ decision, images }) {
    const shown = images.slice(0, PICTURES_A_DECISION);
    const names = shown.map(({ name }) => name);
    if (images.length > shown.length) names.push(`${images.length - shown.length} more`);
    const text = names.join(", ") || "Images that have left the collection";
    const takeBack = button("Show again", async () => {
      await post("reconsider", { decisions: [decision] });
      item.remove();
      await refresh();
      if (list.children.length) list.querySelector("button").focus();
      else box.close();
    });
    takeBack.ariaLabel = `Show again: ${text}`;
    const pictures = shown.map(({ id }) => thumbnail(id));
    const item = h("li.row", pictures, h("span.grow", text), takeBack);
    return item;
  }

  list.append(...decisions.map(row));
  const title = "Marked as not duplicates";
  const close = button("Close", () => box.close(), ".primary");
  const box = dialog(title, ".wide.of-view", h("h2", title), list, h(".actions", close));
}
