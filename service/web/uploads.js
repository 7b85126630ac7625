// A queue of uploads that carries on while other views are shown.
// Every file that was handed over is counted exactly once, so the sentence always adds up.
import { upload } from "./api.js";
import { button, count, digits, h } from "./dom.js";
import { clashQuestion, numbered } from "./name-clash.js";
import { problemList } from "./problems.js";

const AT_ONCE = 3;
const OUTCOMES = {
  replaced: "replaced",
  known: "there already",
  skipped: "skipped",
};

let waiting = []; // each as { file, name }, and with `choice` once a taken name has been settled
let workers = 0;
let tally;

const newTally = () => ({
  total: 0,
  added: 0,
  replaced: 0,
  known: 0,
  skipped: 0,
  stopped: [],
  clashes: [],
  choiceForAll: null,
  failed: [], // with the `item`, if sending it again may help
  warnings: [],
  barrenFolders: new Set(), // in which no picture has turned up yet
});

const bar = h("progress", { "aria-label": "Uploading" });
const status = h("p.grow", { role: "status" });
const failed = problemList({
  title: (number) => `${count(number, "file")} failed`,
  fileName: "failed-uploads.csv",
  fetchAll: () => [...tally.failed],
});
const warnings = problemList({
  title: (number) => count(number, "warning"),
  fileName: "upload-warnings.csv",
  fetchAll: () => [...tally.warnings],
  kind: ".caution",
});
const question = clashQuestion(settleClash);
const stop = button("Stop", () => {
  tally.stopped = tally.stopped.concat(waiting);
  waiting = [];
  report();
});
const resume = button("Send the rest", () => {
  const items = unsent();
  tally.stopped = [];
  tally.failed = tally.failed.filter(({ item }) => !item);
  send(items);
});
const dismiss = button("Dismiss", () => uploadPanel.toggleAttribute("hidden", true), ".link");

/** It sends the event "added" when the queue has run empty. */
export const uploadPanel = h(
  "section.panel.job",
  { hidden: true, "aria-label": "Uploads" },
  bar,
  h(".row", status, stop, resume, dismiss),
  failed,
  warnings,
  question,
);

export function addFiles({ files, folders }) {
  if (!workers && !tally?.clashes.length) {
    tally = newTally();
    failed.update(0);
    warnings.update(0);
  }
  tally.total += files.length;
  for (const folder of folders) tally.barrenFolders.add(folder);
  send(files);
  uploadPanel.scrollIntoView({ block: "nearest" });
}

const unsent = () => [...tally.stopped, ...tally.failed.flatMap(({ item }) => item ?? [])];

function send(items) {
  waiting = waiting.concat(items);
  while (workers < AT_ONCE && waiting.length) work();
  if (!workers) warnOfBarrenFolders();
  report();
}

async function work() {
  workers++;
  while (waiting.length) {
    await add(waiting.shift());
    report();
  }
  workers--;
  if (!workers) warnOfBarrenFolders();
  report();
  if (!workers) uploadPanel.dispatchEvent(new Event("added"));
}

async function add(item) {
  const { name, choice } = item;
  try {
    const response = await store(item);
    const stored = await response.json();
    if (stored.warning) tally.warnings.push({ name: stored.name, reason: stored.warning });
    if (response.status === 201) tally.added++;
    else if (choice === "replace") tally.replaced++;
    else tally.known++;
  } catch (error) {
    if (error.status !== 409 || choice) {
      tally.failed.push({ name, reason: error.message, item: error.isTemporary ? item : null });
      return;
    }
    tally.clashes.push(item);
    if (tally.choiceForAll) settleClash(tally.choiceForAll, true);
  }
  tally.barrenFolders.delete(name.split("/")[0]);
}

/** To keep both, the file takes the first numbered name that no other picture has. */
async function store({ file, name, choice }) {
  if (choice !== "both") return upload("/v1/images", file, { name, replace: choice === "replace" });
  for (let number = 2; ; number++) {
    try {
      return await upload("/v1/images", file, { name: numbered(name, number) });
    } catch (error) {
      if (error.status !== 409) throw error;
    }
  }
}

function settleClash(choice, isForAll) {
  const settled = tally.clashes.splice(0, isForAll ? Infinity : 1);
  if (isForAll) tally.choiceForAll = choice;
  if (choice === "skip") tally.skipped += settled.length;
  send(choice === "skip" ? [] : settled.map((item) => ({ ...item, choice })));
}

function warnOfBarrenFolders() {
  if (unsent().length) return; // those may be pictures
  for (const name of tally.barrenFolders) {
    tally.warnings.push({ name, reason: "No pictures were found in it." });
  }
  tally.barrenFolders.clear();
}

function report() {
  const counts = [
    ...Object.entries(OUTCOMES).map(([name, label]) => [tally[name], label]),
    [tally.failed.length, "failed"],
    [tally.clashes.length, "waiting for your choice"],
    [tally.stopped.length, "not sent"],
  ].filter(([number]) => number > 0);
  const others = counts.map(([number, label]) => `, ${digits(number)} ${label}`).join("");
  status.textContent = tally.total
    ? `${digits(tally.added)} of ${count(tally.total, "file")} added${others}.`
    : "There was no file to add.";
  uploadPanel.hidden = false;
  bar.hidden = !workers;
  bar.max = tally.total || 1;
  bar.value = counts.reduce((sum, [number]) => sum + number, tally.added);
  stop.hidden = !waiting.length;
  resume.hidden = workers > 0 || !unsent().length;
  dismiss.hidden = workers > 0 || tally.clashes.length > 0;
  failed.update(tally.failed.length);
  warnings.update(tally.warnings.length);
  question.update(tally.clashes);
}

addEventListener("beforeunload", (event) => {
  if (workers || tally?.clashes.length) event.preventDefault();
});
