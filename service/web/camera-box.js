// The camera box: a live preview, and the snippet for a shop's page.
import { collectionName, DEFAULT_NAME } from "./api.js";
import { button, form, h } from "./dom.js";
import { storedKey } from "./key.js";
import { makeKey } from "./keys.js";
import { notify } from "./notices.js";

const SCRIPT = new URL("../widget.js", import.meta.url);
const DEFAULT_THRESHOLD = "0.5";

export async function cameraBoxView(show, state) {
  await import(SCRIPT);
  let key = "YOUR_SEARCH_KEY";
  const collection = collectionName === DEFAULT_NAME ? null : collectionName;
  const preview = h("ticnn-search", { collection, options: "log=false" });
  const snippet = h("pre.snippet");
  const threshold = h("input", {
    type: "number",
    min: 0,
    max: 1,
    step: 0.01,
    value: state.get("threshold") ?? DEFAULT_THRESHOLD,
    oninput: update,
  });

  function update() {
    const least = (threshold.validity.valid && threshold.value) || DEFAULT_THRESHOLD;
    preview.setAttribute("threshold", least);
    preview.setAttribute("key", storedKey() ?? "");
    snippet.textContent = markup({
      collection,
      key,
      threshold: least !== DEFAULT_THRESHOLD && least,
    });
  }

  async function addKey({ address }) {
    const scope = { collections: [collectionName], origins: [new URL(address).origin] };
    key = (await makeKey({ role: "search", label: "Camera box", ...scope })).key;
    update();
    notify("The snippet now holds a new search key. Copy it: the key is not shown again.");
  }

  async function copy() {
    getSelection().selectAllChildren(snippet);
    if (!isSecureContext) return notify("The snippet is selected. Copy it with Ctrl+C.");
    await navigator.clipboard.writeText(snippet.textContent);
    notify("Copied.");
  }

  const address = { type: "url", name: "address", required: true, placeholder: "https://…" };
  const setup = h(
    "section.panel.stack",
    h("h2", "Put it on your site"),
    form(
      addKey,
      ".row.end",
      h("label.grow", "Your shop's address", h("input", address)),
      h("button", "Make a search key"),
    ),
    h("label", "The confidence from which a product is shown as a match", threshold),
    snippet,
    h(".row", button("Copy the snippet", copy, ".primary")),
    h("p.soft", "A search key is safe in a page's source. It sees only what is public."),
  );
  update();
  const trial = h("section.panel.stack", h("h2", "Preview"), preview);
  const purpose = "Try it as a shopper would. These searches stay out of the log.";
  show(h(".stack", h("h1", "Camera box"), h("p.soft", purpose), h(".camera-box", trial, setup)));
}

/** None of the values can hold a quotation mark: they are a name, a key and a number. */
function markup(attributes) {
  const given = Object.entries(attributes).filter(([, value]) => value);
  const written = given.map(([name, value]) => `${name}="${value}"`).join(" ");
  const script = `<script type="module" src="${SCRIPT}"></script>`;
  return `${script}\n<ticnn-search ${written}></ticnn-search>`;
}
