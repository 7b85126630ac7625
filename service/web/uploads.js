// A queue of uploads that carries on while other views are shown.
import { upload } from "./api.js";
import { button, count, h } from "./dom.js";
import { problemList } from "./tasks.js";

const AT_ONCE = 3;

let waiting = [];
let workers = 0;
let tally;

const bar = h("progress", { "aria-label": "Uploading" });
const status = h("p.soft.grow", { role: "status" });
const failed = problemList((number) => `${count(number, "file")} failed`);
const warnings = problemList((number) => count(number, "warning"));
const stop = button("Stop", () => {
  tally.total -= waiting.length;
  waiting = [];
});

/** It sends the event "added" when the queue has run empty. */
export const uploadPanel = h(
  ".panel",
  { hidden: true },
  bar,
  h(".row", status, stop),
  failed,
  warnings,
);

export function addFiles(files) {
  if (!workers) tally = { total: 0, added: 0, known: 0, failed: [], warnings: [] };
  tally.total += files.length;
  waiting = waiting.concat(files);
  while (workers < AT_ONCE && waiting.length) work();
  report();
}

async function work() {
  workers++;
  while (waiting.length) {
    await add(waiting.shift());
    report();
  }
  workers--;
  report();
  if (!workers) uploadPanel.dispatchEvent(new Event("added"));
}

async function add({ file, name }) {
  try {
    const response = await upload("/v1/images", file, { name });
    const { warning } = await response.json();
    if (warning) tally.warnings.push({ name, reason: warning });
    if (response.status === 201) tally.added++;
    else tally.known++;
  } catch (error) {
    tally.failed.push({ name, reason: error.message });
  }
}

function report() {
  uploadPanel.hidden = false;
  bar.hidden = !workers;
  stop.hidden = !workers;
  bar.max = tally.total;
  bar.value = tally.added + tally.known + tally.failed.length;
  const known = tally.known ? `, ${tally.known} there already` : "";
  status.textContent = `${tally.added} of ${count(tally.total, "file")} added${known}.`;
  failed.update(tally.failed);
  warnings.update(tally.warnings);
}

addEventListener("beforeunload", (event) => {
  if (workers) event.preventDefault();
});
