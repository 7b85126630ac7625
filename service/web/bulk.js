// Deleting, restoring and editing many images, a few at a time and with a way to stop.
import { api } from "./api.js";
import { button, count, dialog, digits, form, h } from "./dom.js";
import { fieldInput } from "./field-input.js";
import { checkFieldName, entered } from "./metadata-editor.js";
import { notify } from "./notices.js";

const NAMED = 200; // in the question before a deletion
const NAMES_A_REQUEST = 100; // which fit in a JSON body, however long they are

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

/** `images` are { id, name }. `ondeleted` gets the names of those that are gone. */
export function deleteMany(images, ondeleted, onchange) {
  const chosen = images.map(({ name }) => name);

  async function remove() {
    box.close();
    const deleted = [];
    const reason = await inSteps("Deleting", images, NAMES_A_REQUEST, async (some) => {
      // By id, since another picture may have taken a name meanwhile.
      const json = { ids: some.map(({ id }) => id) };
      const answer = await api("/v1/remove", { method: "POST", json });
      deleted.push(...answer.names);
    });
    const undo = async () => {
      await restoreMany(deleted);
      await onchange();
    };
    const action = deleted.length > 0 && { label: "Restore", run: undo };
    tell("Deleted", deleted.length, chosen.length, reason, action);
    ondeleted(reason ? deleted : chosen);
    await onchange();
  }

  const box = dialog(
    "Confirm",
    ".of-view",
    h("h2", `Delete ${count(images.length, "image")}?`),
    h(
      "ul.failures",
      { "aria-label": "Selected" },
      chosen.slice(0, NAMED).map((name) => h("li", name)),
    ),
    chosen.length > NAMED && h("p.soft", `and ${digits(chosen.length - NAMED)} more`),
    h("p", "Files in folders stay where they are, and later scans leave them out."),
    h("p", "Uploaded files are kept for 30 days. You can restore both from Deleted images."),
    h(
      ".actions",
      button("Keep them", () => box.close()),
      button("Delete them", remove, ".danger"),
    ),
  );
}

/** An image whose file is out of reach cannot come back at once. */
export async function restoreMany(chosen) {
  let restored = 0;
  const waiting = [];
  const reason = await inSteps("Restoring", chosen, NAMES_A_REQUEST, async (names) => {
    const answer = await api("/v1/restore", { method: "POST", json: { names } });
    restored += answer.names.length;
    waiting.push(...answer.waiting);
  });
  const [first] = waiting;
  const wait =
    first && `${digits(waiting.length)} must wait, such as ${first.name}: ${first.reason}`;
  tell("Restored", restored, chosen.length, reason ?? wait);
}

export function editMany(images, onchange) {
  const title = `Edit the metadata of ${count(images.length, "image")}`;
  const value = h("input", { name: "value", required: true });

  async function apply(values) {
    const name = values.field.trim();
    if (values.value) checkFieldName(name);
    const json = { metadata: { [name]: values.value ? entered(values.value) : null } };
    box.close();
    let edited = 0;
    const reason = await inSteps("Editing", images, 1, async ([{ id, name }]) => {
      try {
        await api(`/v1/images/${id}`, { method: "PATCH", json });
        edited++;
      } catch (error) {
        if (error.status !== 404) throw new Error(`${name}: ${error.message}`);
      }
    });
    const gone = edited < images.length && "The others have been deleted meanwhile.";
    tell("Edited", edited, images.length, reason ?? gone);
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
