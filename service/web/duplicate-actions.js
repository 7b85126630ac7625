// Sending decisions about duplicates to the server.
import { api } from "./api.js";
import { restoreMany } from "./bulk.js";
import { button, count, dialog, h } from "./dom.js";
import { notify } from "./notices.js";

export const post = (action, json) => api(`/v1/duplicates/${action}`, { method: "POST", json });

/** `remove` gives a function that tells the outcome, once the dialog has closed. */
export function confirmRemoval(question, remove) {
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

export function tellRemoved({ removed, skipped }, refresh) {
  const run = async () => {
    await restoreMany(removed);
    await refresh();
  };
  const left =
    skipped.length && ` ${count(skipped.length, "group")} left alone. ${skipped[0].reason}`;
  notify(`Removed ${count(removed.length, "image")}.${left || ""}`, {
    isError: skipped.length > 0,
    action: removed.length > 0 ? { label: "Restore", run } : null,
  });
}
