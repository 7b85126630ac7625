// Making, listing and revoking keys.
import { canManageServer, hasKey, loadAccess } from "./access.js";
import { redraw } from "./address.js";
import { api, collectionName } from "./api.js";
import { button, checkbox, count, dialog, digits, empty, form, h } from "./dom.js";
import { keepKey } from "./key.js";
import { fetchCollections } from "./switcher.js";

const ROLES = {
  search: "It searches and sends feedback, and sees only what is public. Safe in a page's source.",
  read: "It also lists images and downloads originals. Keep it secret.",
  write: "It also adds, changes and deletes. Keep it secret.",
};
const SEARCH_RATE_LIMIT = 600;

// Without a list of collections, the address says what a key is for: this collection, or all.
const post = (json) =>
  api("/v1/keys", { method: "POST", json, isForServer: json.collections === null });

/**
 * Takes the body of POST /v1/keys, and gives its answer. The first key closes the server to all
 * who have none, so its owner is then given one too, and stays signed in with that.
 */
export async function makeKey(asked) {
  if (!hasKey()) await makeOwnersKey();
  return post(asked);
}

async function makeOwnersKey() {
  const made = await post({ role: "write", collections: null, label: "Owner" });
  keepKey(made.key);
  await loadAccess();
  const advice = "From now on this server asks everyone for a key. This one may do everything.";
  await showSecret("Your own key", made, advice);
}

/** Resolves when the dialog has closed. */
function showSecret(title, { key }, advice) {
  const onfocus = ({ target }) => target.select();
  const field = h("input.secret", { readonly: true, value: key, "aria-label": title, onfocus });
  const copy = button("Copy", async () => {
    await navigator.clipboard.writeText(key);
    copy.textContent = "Copied";
  });
  const box = dialog(
    title,
    "",
    h("h2", title),
    h("p", `${advice} Copy it now: it cannot be shown again.`),
    field,
    h(
      ".actions",
      isSecureContext && copy, // a page on plain HTTP has no clipboard
      button("Done", () => box.close(), ".primary"),
    ),
  );
  return new Promise((resolve) => box.addEventListener("close", resolve));
}

export async function keysView(show, _state, signal) {
  const { keys } = await api("/v1/keys", { signal, isForServer: true });
  const collections = await fetchCollections(signal);
  const add = button("Make a key", () => askForGrant(collections), ".primary");
  const about = hasKey()
    ? "A key has a role, its collections, the sites that may use it, and a rate limit."
    : "This server has no key, so everyone who reaches it may do everything.";
  show(
    h(
      ".stack.setup",
      h(".row", h("h1.grow", keys.length ? count(keys.length, "key") : "Keys"), add),
      h("p.soft", about),
      keys.length
        ? h("ul.panel.entries", keys.map(row))
        : empty("No stored keys", h("p", "Keys in the server's settings are not listed here.")),
    ),
  );
}

const nameOf = (key) => key.label || `Key ${key.id}`;

function row(key) {
  const facts = [
    key.collections?.join(", ") ?? "All collections",
    key.origins.join(", "),
    key.rate_limit && `${digits(key.rate_limit)} requests a minute`,
    `made ${new Date(key.created_at).toLocaleDateString()}`,
    key.label && `id ${key.id}`,
  ];
  const revoke = button("Revoke", () => confirmRevoking(key));
  revoke.ariaLabel = `Revoke ${nameOf(key)}`;
  const role = h(key.role === "write" ? "span.tag.caution" : "span.tag", key.role);
  return h(
    "li.row",
    h(".grow", h("b", nameOf(key)), role, h(".soft", facts.filter(Boolean).join(" · "))),
    revoke,
  );
}

function confirmRevoking(key) {
  async function revoke() {
    await api(`/v1/keys/${key.id}`, { method: "DELETE", isForServer: true });
    box.close();
    redraw();
  }
  const box = dialog(
    "Revoke a key",
    ".of-view",
    h("h2", `Revoke ${nameOf(key)}?`),
    h("p", "Whoever uses it is refused at once. This cannot be undone."),
    h(
      ".actions",
      button("Cancel", () => box.close()),
      button("Revoke it", revoke, ".danger"),
    ),
  );
}

function askForGrant(collections) {
  const boxes = collections.map(({ name }) => checkbox(name, null, name === collectionName));
  const all = checkbox("All, later ones too", "all", false);
  const meaning = h("p.soft");
  const limit = h("input", { name: "rate_limit", type: "number", min: 0 });
  const options = Object.keys(ROLES).map((name) => h("option", name));
  const role = h("select", { name: "role", onchange: explain }, options);

  function explain() {
    const isSearch = role.value === "search";
    meaning.textContent = ROLES[role.value];
    limit.placeholder = isSearch ? SEARCH_RATE_LIMIT : "No limit";
    all.hidden = isSearch || !canManageServer();
    if (all.hidden) all.control.checked = false;
  }

  async function make(values) {
    const chosen = boxes.filter((each) => each.control.checked).map((each) => each.textContent);
    const asked = {
      role: values.role,
      collections: values.all ? null : chosen,
      origins: values.origins.split(/[\s,]+/).filter(Boolean),
      rate_limit: values.rate_limit ? Number(values.rate_limit) : null,
      label: values.label.trim(),
    };
    const made = await makeKey(asked);
    await showSecret("The new key", made, ROLES[made.role]);
    box.close();
    redraw();
  }

  const origins = h("input", { name: "origins", placeholder: "https://shop.example" });
  explain();
  const box = dialog(
    "Make a key",
    ".of-view",
    h("h2", "Make a key"),
    form(
      make,
      ".stack",
      h("label", "What it is for", h("input", { name: "label", maxlength: 200 })),
      h("label", "Role", role),
      meaning,
      h("fieldset.scope", h("legend", "Collections"), boxes, all),
      h("label", "Sites whose pages may use it", origins),
      h("label", "Requests a minute", limit),
      h(
        ".actions",
        button("Cancel", () => box.close()),
        h("button.primary", "Make it"),
      ),
    ),
  );
}
