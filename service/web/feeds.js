// Feeds of products: adding one, and how the last sync of each went.
import { canWrite, ifWritable } from "./access.js";
import { api } from "./api.js";
import { button, count, dialog, digits, fill, form, h } from "./dom.js";
import { poll } from "./polling.js";
import { problemList } from "./problems.js";
import { isOpen } from "./tasks.js";

const POLL_SECONDS = 2;
const BEFORE_THE_FEED_IS_READ = [undefined, "starting", "reading the feed"];

const when = (time) =>
  new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

/** The dialog stays open until the feed has been read, so that a mistake can be mended in it. */
export function addFeed() {
  const closed = new AbortController();
  const status = h("p", { role: "status" });
  const field = (label, name, attributes) =>
    h(
      "label",
      label,
      h("input", { name, autocomplete: "off", spellcheck: "false", ...attributes }),
    );
  const columns = h(
    "details",
    h("summary", "Another kind of table"),
    h(
      ".stack",
      field("Columns of pictures, with commas between them", "images", { placeholder: "Photo" }),
      field("Column of the products' ids", "key_column", { placeholder: "SKU" }),
    ),
  );

  async function add(values) {
    status.className = "soft";
    fill(status, "Reading the feed…");
    try {
      await readFeed(jobFor(values), closed.signal);
      box.close();
    } catch (error) {
      if (closed.signal.aborted) return;
      status.className = "error";
      fill(status, error.message);
      columns.open ||= error.message.includes("--image-column");
    }
  }

  const fields = form(
    add,
    ".stack.add-feed",
    h(
      "p.soft",
      "A product export of Shopify or WooCommerce, or a Google Merchant feed. ",
      "The server reads it again on a schedule.",
    ),
    field("The feed's URL", "path", {
      type: "url",
      required: true,
      autofocus: true,
      placeholder: "https://shop.example/products.csv",
    }),
    h(
      ".pair",
      field("Shop's address (optional)", "shop_url", { type: "url" }),
      field("Currency (optional)", "currency", { pattern: "[A-Za-z]{3}", placeholder: "EUR" }),
    ),
    h("p.soft", "These two are for a feed without links or a currency, as the exports are."),
    columns,
    status,
    h(
      ".actions",
      button("Cancel", () => box.close()),
      h("button.primary", "Add"),
    ),
  );
  const box = dialog("Add a feed", ".of-view", h("h2", "Add a feed"), fields);
  box.addEventListener("close", () => closed.abort());
}

function jobFor({ images, ...texts }) {
  const given = Object.entries(texts).map(([name, text]) => [name, text.trim() || null]);
  const names = images.split(",").map((name) => name.trim());
  return { ...Object.fromEntries(given), image_columns: names.filter(Boolean) };
}

/** Starts the job, and throws if it cannot use the feed. One that must queue is not waited for. */
async function readFeed(json, signal) {
  const { id } = await api("/v1/jobs", { method: "POST", json });
  const ask = () => api(`/v1/jobs/${id}`, { params: { brief: true }, signal });
  let polls = 0;
  for await (const job of poll(ask, 0.3, signal)) {
    if (job.status === "failed") throw new Error(job.error);
    const isWaiting = job.status === "queued" && ++polls > 5;
    if (isWaiting || !isOpen(job) || !BEFORE_THE_FEED_IS_READ.includes(job.progress?.stage)) return;
  }
}

/** It is hidden while there are no feeds, and changes in place, so that the focus stays. */
export function feedsPanel(signal) {
  const panel = h("section.panel.feeds", { hidden: true, "aria-label": "Feeds" });
  follow(panel, signal);
  return panel;
}

async function follow(panel, signal) {
  let rows = new Map();
  for await (const { feeds } of poll(() => api("/v1/feeds", { signal }), POLL_SECONDS, signal)) {
    const names = feeds.map(({ name }) => name);
    if (names.join("/") !== [...rows.keys()].join("/")) {
      rows = new Map(names.map((name) => [name, rows.get(name) ?? feedRow(name)]));
      fill(panel, [...rows.values()]);
    }
    for (const feed of feeds) rows.get(feed.name).update(feed);
    panel.hidden = !feeds.length;
  }
}

function feedRow(name) {
  let shown = null;
  const path = `/v1/feeds/${encodeURIComponent(name)}/sync`;
  const sync = (force) => () => api(path, { method: "POST", params: { force } });
  const about = h(".grow");
  const error = h("p.error", { role: "status" });
  const anyway = button("Sync anyway", sync(true), ".danger");
  const problems = problemList({
    title: (listed) =>
      listed < shown.problem_count
        ? `The first ${digits(listed)} of ${count(shown.problem_count, "problem")}`
        : count(listed, "problem"),
    fileName: `${name}-problems.csv`,
    fetchAll: async () => shown.problems,
    kind: ".caution",
  });
  const actions = ifWritable(anyway, button("Sync now", sync(false)));
  const row = h("article.feed", { "aria-label": name }, h(".row", about, actions), error, problems);
  row.update = (feed) => {
    if (JSON.stringify(feed) === JSON.stringify(shown)) return;
    shown = feed;
    fill(about, h("h2", name, " ", tag(feed)), h("p.soft", facts(feed)), address(feed));
    fill(error, feed.error && `The latest attempt changed nothing. ${feed.error}`);
    error.hidden = !feed.error;
    anyway.hidden = !feed.looks_cut_off;
    problems.update(0); // the list may have changed without changing its length
    problems.update(feed.problems.length);
  };
  return row;
}

function tag({ error, synced_at, problem_count }) {
  if (error) return h("span.tag.bad", "Not synced");
  if (!synced_at) return h("span.tag", "First sync");
  return problem_count ? h("span.tag.caution", "Has problems") : h("span.tag.good", "Synced");
}

function facts({ format, products, pictures, synced_at, next_sync_at }) {
  if (!synced_at) return "Its first sync has not finished.";
  const parts = [
    format === "table" ? "Table" : format,
    count(products, "product"),
    count(pictures, "picture"),
    `last sync ${when(synced_at)}`,
    next_sync_at && `next ${when(next_sync_at)}`,
  ];
  return parts.filter(Boolean).join(" · ");
}

const address = ({ location }) => canWrite() && h("p.soft.address", location);
