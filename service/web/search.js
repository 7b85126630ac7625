import { api, fullPicture, show as showFile, upload } from "./api.js";
import { button, checkbox, count, dialog, empty, fill, form, h } from "./dom.js";
import { picker } from "./files.js";
import { card, corners, fields, framed, selectable } from "./pictures.js";

const files = new Map(); // by the token in the address; they last as long as the page
let settings = new URLSearchParams({ rerank: "on" });

function go(changes) {
  const next = new URLSearchParams(settings);
  for (const [name, value] of Object.entries(changes))
    value ? next.set(name, value) : next.delete(name);
  location.hash = `search?${next}`;
}

export const searchFrom = (id) => go({ id, file: null, box: null });

export function searchFor(file) {
  const token = Math.random().toString(36).slice(2);
  files.set(token, file);
  go({ file: token, id: null, box: null });
}

function pickers(label, kind) {
  const take = ([{ file }]) => searchFor(file);
  return h(
    ".row",
    picker(label, { accept: "image/*,.heic,.heif" }, take, kind),
    matchMedia("(pointer: coarse)").matches &&
      picker("Take a photo", { accept: "image/*", capture: "environment" }, take),
  );
}

export async function searchView(show, state, signal) {
  const file = files.get(state.get("file"));
  const id = Number(state.get("id"));
  if (!file && !id) return landing(show, signal);
  settings = state;
  const stored = file
    ? null
    : await api(`/v1/images/${id}`, { signal }).catch(async (error) => {
        await landing(show, signal);
        throw error;
      });
  const query = (outline) => framed(file ? preview(file) : fullPicture(id), outline, stored);
  const box = state.get("box");
  const results = h(
    "section.stack",
    { "aria-label": "Results", "aria-live": "polite" },
    h("p.soft", "Searching…"),
  );
  show(
    h(
      ".search",
      h(
        "section.panel.stack",
        { "aria-label": "Query" },
        h(
          ".stage",
          selectable(query(box && corners(box.split(",").map(Number))), (drawn) =>
            go({ box: drawn.join() }),
          ),
        ),
        h(
          "p.soft",
          stored?.name ?? file.name,
          h("br"),
          box
            ? button("Search the whole picture", () => go({ box: null }), ".link")
            : "Drag a box to search one region.",
        ),
        pickers("Choose another photo"),
        options(state),
      ),
      results,
    ),
  );
  try {
    const request = { params: parameters(state), signal };
    const answer = await (file
      ? (await upload("/v1/query", file, {}, request)).json()
      : api(`/v1/images/${id}/similar`, request));
    fill(results, listing(answer, box ? null : id, query, signal));
  } catch (error) {
    fill(results, empty("The search failed", h("p", h("span.error", error.message))));
  }
}

async function landing(show, signal) {
  const { images, total } = await api("/v1/images", {
    params: { limit: 12, order: "newest" },
    signal,
  });
  if (!total)
    return show(
      empty(
        "The collection is empty",
        h(
          "p",
          "Add some photos first. Then show one here to find the same object or scene among them.",
        ),
        h("a", { href: "#collection" }, "Add photos"),
      ),
    );
  show(
    h(
      ".stack",
      h(
        ".empty.drop",
        h("h1", "Find the same object or scene"),
        h(
          "p",
          `Drop or paste a photo to search ${count(total, "image")}, however it was turned, scaled or cropped.`,
        ),
        pickers("Choose a photo", ".primary"),
      ),
      h("h2", "Or start from a recent image"),
      h(
        "ul.grid",
        images.map((image) =>
          card(image, { action: "Search from", onclick: () => searchFrom(image.id), signal }),
        ),
      ),
    ),
  );
}

function preview(file) {
  const image = h("img", { alt: "The query", draggable: "false" });
  showFile(image, file).then(
    (drawn) =>
      drawn || image.parentNode.replaceWith(h("p.soft", "This browser cannot show the file.")),
  );
  return image;
}

function options(state) {
  const input = (label, name, attributes) =>
    h("label", label, h("input", { name, value: state.get(name), ...attributes }));
  const apply = (values) => go({ rerank: null, verified_only: null, ...values });
  const element = form(
    apply,
    ".stack",
    checkbox("Verify the best matches", "rerank", state.has("rerank")),
    checkbox("Only verified matches", "verified_only", state.has("verified_only")),
    h(
      "details",
      { open: ["filter", "min_score", "k", "prefix", "group_by"].some((name) => state.has(name)) },
      h("summary", "Filters and threshold"),
      h(
        ".stack",
        h("span"),
        input("Metadata filters, separated by ;", "filter", {
          placeholder: "colour=red|blue; price<=20",
        }),
        h(
          ".pair",
          input("Lowest score", "min_score", {
            type: "number",
            min: 0,
            max: 1,
            step: "any",
            placeholder: "Any",
          }),
          input("Results", "k", { type: "number", min: 1, placeholder: 24 }),
          input("Name starts with", "prefix"),
          input("One result per", "group_by", { placeholder: "Field" }),
          input("Region", "box", { placeholder: "x0,y0,x1,y1" }),
        ),
        h("button", "Apply"),
      ),
    ),
  );
  element.addEventListener(
    "change",
    (event) => event.target.type === "checkbox" && element.requestSubmit(),
  );
  return element;
}

export const filters = (text) =>
  (text ?? "")
    .split(";")
    .map((part) => part.trim())
    .filter(Boolean)
    .map((part) => ["filter", part]);

function parameters(state) {
  const plain = [...state].filter(([name]) => !["id", "file", "filter", "k"].includes(name));
  return [["k", state.get("k") ?? 24], ...plain, ...filters(state.get("filter"))];
}

function listing({ results, took_ms, warning }, itself, query, signal) {
  const others = results.filter((result) => result.id !== itself);
  if (!others.length)
    return empty(
      "No match",
      h("p", warning ?? "Nothing in the collection passes the threshold and the filters."),
    );
  const grid = (shown) =>
    h(
      "ul.grid",
      shown.map((result) =>
        card(
          result,
          { action: "Search from", onclick: () => searchFrom(result.id), signal },
          fields(result),
          result.verified && h("span.badge", "✓ Verified"),
          h(
            ".row",
            h("span.score", result.score.toFixed(3)),
            button("Compare", () => compare(query, result), ".link"),
          ),
        ),
      ),
    );
  const [verified, rest] = [true, false].map((wanted) =>
    others.filter((result) => Boolean(result.verified) === wanted),
  );
  const checked = others.some((result) => result.verified != null);
  const summary = !checked
    ? count(others.length, "result")
    : `${verified.length || "No"} verified match${verified.length > 1 ? "es" : ""}`;
  return [
    h(".row", h("h1.grow", summary), h("span.soft", `${Math.round(took_ms)} ms`)),
    warning && h("p.error", warning),
    verified.length > 0 && grid(verified),
    rest.length > 0 && [checked && h("h2", "The most alike, but not verified"), grid(rest)],
  ];
}

function compare(query, result) {
  const side = (frame, ...caption) =>
    h("figure", h(".stage", frame), h("figcaption.soft", caption));
  const verdict = result.verified
    ? `Verified: ${result.inliers} points agree`
    : (result.unchecked ?? (result.verified === false ? "Not verified" : "Not checked"));
  const box = dialog(
    "Comparison",
    ".wide",
    h("h2", `Score ${result.score.toFixed(3)} · ${verdict}`),
    h(
      ".columns",
      side(query(result.query_outline), "The query"),
      side(framed(fullPicture(result.id), result.outline, result), result.name, fields(result)),
    ),
    h(
      ".actions",
      button("Search from this", () => searchFrom(result.id)),
      button("Close", () => box.close(), ".primary"),
    ),
  );
}
