// Deleting, restoring and editing many images, a few at a time and with a way to stop.
import { api } from "./api.js";
import { button, count, dialog, digits, form, h } from "./dom.js";
import { fieldInput } from "./field-input.js";
import { checkFieldName, entered } from "./metadata-editor.js";
import { notify } from "./notices.js";

const NAMED = 200; // in the question before a deletion
const IMAGES_A_CHANGE = 100;
const IMAGES_A_DRY_RUN = 1000;
const CHANGED = "The others have changed or gone meanwhile, and were left alone.";

/**
 * Calls `work` with `size` items at a time, under a dialog that shows the progress.
 * Gives the reason why it did not get through all, or null.
 */
async function inSteps(title, items, size, work) {
  let isStopped = false;
  const stop = () => {
    isStopped = true;
  };
  const bar = h("progress", { max: items.length, value: 0, "aria-label": title });
  const box = dialog(title, "", h("h2", title), bar, h(".actions", button("Stop", stop)));
  box.addEventListener("close", stop);
  try {
    for (let start = 0; start < items.length; start += size) {
      if (isStopped) return "It was stopped.";
      await work(items.slice(start, start + size));
      bar.value = start + size;
    }
    return null;
  } catch (error) {
    return error.message;
  } finally {
    box.close();
  }
}

/** Such as "Deleted 3 images." or "Deleted 100 of 250 images. It was stopped." */
function tell(verb, done, wanted, reason, action) {
  const amount =
    done < wanted ? `${digits(done)} of ${count(wanted, "image")}` : count(done, "image");
  const text = [`${verb} ${amount}.`, reason].filter(Boolean).join(" ");
  notify(text, { isError: Boolean(reason), action });
}

/** Another picture may have taken an image's name meanwhile, or its place under the same id. */
function requestRemoval(images, dry_run) {
  const versions = Object.fromEntries(images.map(({ id, version }) => [id, version]));
  const json = { ids: images.map(({ id }) => id), versions, dry_run };
  return api("/v1/remove", { method: "POST", json });
}

/** The names, by id, of all that would go. A PDF or a video takes its later pages or frames along. */
async function foreseeRemoval(images) {
  const going = new Map();
  for (let start = 0; start < images.length; start += IMAGES_A_DRY_RUN) {
    const answer = await requestRemoval(images.slice(start, start + IMAGES_A_DRY_RUN), true);
    for (const [place, id] of answer.ids.entries()) going.set(id, answer.names[place]);
  }
  return going;
}

/** `selected` are { id, version }. `onsettled` gets the ids of those that have been dealt with. */
export async function deleteMany(selected, onsettled, onchange) {
  const images = selected.toSorted((first, second) => first.id - second.id); // a file, then its pages
  const going = await foreseeRemoval(images);
  const unchanged = images.filter(({ id }) => going.has(id)).length;
  const pages = going.size - unchanged;
  if (!going.size) {
    onsettled(images.map(({ id }) => id));
    await onchange();
    throw new Error("What you selected has changed or gone meanwhile. Nothing was deleted.");
  }

  async function remove() {
    box.close();
    const deleted = [];
    const reason = await inSteps("Deleting", images, IMAGES_A_CHANGE, async (some) => {
      deleted.push(...(await requestRemoval(some, false)).ids);
    });
    const undo = async () => {
      await restoreMany(deleted);
      await onchange();
    };
    const action = deleted.length > 0 && { label: "Restore", run: undo };
    const shortfall = deleted.length < going.size && CHANGED;
    tell("Deleted", deleted.length, going.size, reason ?? shortfall, action);
    onsettled(reason ? deleted : images.map(({ id }) => id));
    await onchange();
  }

  const names = [...going.values()].slice(0, NAMED).map((name) => h("li", name));
  const box = dialog(
    "Confirm",
    ".of-view",
    h("h2", `Delete ${count(going.size, "image")}?`),
    h("ul.failures", { "aria-label": "Selected" }, names),
    going.size > NAMED && h("p.soft", `and ${digits(going.size - NAMED)} more`),
    pages > 0 && h("p", `That includes ${laterParts(pages)} of the selected files.`),
    unchanged < images.length &&
      h(
        "p.note.warning",
        `${digits(images.length - unchanged)} more changed or went meanwhile, and will be left alone.`,
      ),
    h("p", "Files in folders stay where they are, and later scans leave them out."),
    h("p", "Uploaded files are kept for 30 days. You can restore both from Deleted images."),
    h(
      ".actions",
      button("Keep them", () => box.close()),
      button("Delete them", remove, ".danger"),
    ),
  );
}

export const laterParts = (number) =>
  `${digits(number)} later ${number === 1 ? "page or frame" : "pages or frames"}`;

export const requestRestore = (ids) => api("/v1/restore", { method: "POST", json: { ids } });

/** By id, since deleted images can share a name. One whose file is out of reach must wait. */
export async function restoreMany(ids) {
  const restored = new Map(); // names by id, with the later pages that came along
  const waiting = [];
  const reason = await inSteps("Restoring", ids, IMAGES_A_CHANGE, async (some) => {
    const answer = await requestRestore(some);
    for (const [place, id] of answer.ids.entries()) restored.set(id, answer.names[place]);
    waiting.push(...answer.waiting);
  });
  const wanted = new Set([...ids, ...restored.keys()]).size;
  if (wanted === 1 && restored.size) return notify(`Restored ${restored.get(ids[0])}.`);
  const [first] = waiting;
  const shortfall = first
    ? `${digits(waiting.length)} must wait, such as ${first.name}: ${first.reason}`
    : restored.size < wanted && "The others are no longer among the deleted images.";
  tell("Restored", restored.size, wanted, reason ?? shortfall);
}

/** `images` are { id, name, version }. `onedited` gets each one's id, and its new record or null. */
export function editMany(images, onedited, onchange) {
  const title = `Edit the metadata of ${count(images.length, "image")}`;
  const value = h("input", { name: "value", required: true });

  async function apply(values) {
    const name = values.field.trim();
    if (values.value) checkFieldName(name);
    const json = { metadata: { [name]: values.value ? entered(values.value) : null } };
    box.close();
    let edited = 0;
    const reason = await inSteps("Editing", images, 1, async ([{ id, name, version }]) => {
      try {
        onedited(id, await api(`/v1/images/${id}`, { method: "PATCH", json, version }));
        edited++;
      } catch (error) {
        if (![404, 412].includes(error.status)) throw new Error(`${name}: ${error.message}`);
        onedited(id, null);
      }
    });
    tell("Edited", edited, images.length, reason ?? (edited < images.length && CHANGED));
    await onchange();
  }

  const onaction = ({ target }) => {
    value.disabled = target.value === "remove"; // and so it is left out of the values
  };
  const action = h(
    "select",
    { "aria-label": "Change", onchange: onaction },
    h("option", { value: "set" }, "Set a field"),
    h("option", { value: "remove" }, "Remove a field"),
  );
  const field = fieldInput({ name: "field", required: true, pattern: ".*\\S.*" });
  const box = dialog(
    title,
    ".of-view",
    h("h2", title),
    form(
      apply,
      ".stack",
      action,
      h(".pair", h("label", "Field", field), h("label", "Value", value)),
      h("p.soft", 'Write a list as ["red", "blue"]. Their other fields stay as they are.'),
      h(
        ".actions",
        button("Cancel", () => box.close()),
        h("button.primary", "Apply"),
      ),
    ),
  );
}
