// A queue of uploads that carries on while other views are shown.
// Every file that was handed over is counted exactly once, so the sentence always adds up.
import { api, upload } from "./api.js";
import { requestRestore } from "./bulk.js";
import { button, count, digits, h } from "./dom.js";
import { clashQuestion, imageNamed, numbered } from "./name-clash.js";
import { rememberedByTab } from "./place.js";
import { problemList } from "./problems.js";

const AT_ONCE = 3;
const INTERRUPTED = "The page was left before it had been sent. Add it again.";
const OUTCOMES = {
  restored: "restored",
  replaced: "replaced",
  known: "there already",
  skipped: "skipped",
};

let waiting = []; // each as { file, name }, and with `choice` once a taken name has been settled
const sending = new Set();
let workers = 0;
let tally;

const newTally = () => ({
  total: 0,
  added: 0,
  restored: 0,
  replaced: 0,
  known: 0,
  skipped: 0,
  stopped: [],
  clashes: [],
  choiceForAll: null,
  failed: [], // with the `item`, if sending it again may help
  warnings: [],
  deletedBefore: [], // added files with the bytes of a deleted image, each with its new `copy`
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
const offerText = h("span");
const restoreOffer = h(
  "p.note",
  offerText,
  " ",
  button("Restore instead", restoreDeleted, ".link"),
);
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
  restoreOffer,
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
    const item = waiting.shift();
    sending.add(item);
    await add(item);
    sending.delete(item);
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
    if (choice === "replace" && (await hasAnotherRival(item))) {
      tally.clashes.push({ file: item.file, name });
      return;
    }
    if (choice === "restore" && (await restoreInstead(item))) {
      tally.restored++;
      return;
    }
    const response = await store(item);
    const stored = await response.json();
    if (stored.warning) tally.warnings.push({ name: stored.name, reason: stored.warning });
    if (stored.removed_id && choice !== "restore") {
      tally.deletedBefore.push({ file: item.file, name: stored.name, copy: stored });
    }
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

/** Whether the name has passed to another picture than the one that the question showed. */
async function hasAnotherRival({ name, rival }) {
  const now = rival && (await imageNamed(name));
  return Boolean(now) && now.sha256 !== rival.sha256;
}

function restoreDeleted() {
  const items = tally.deletedBefore.splice(0);
  tally.added -= items.length;
  send(items.map((item) => ({ ...item, choice: "restore" })));
}

/** The deleted image takes the place of its new copy. Returns whether it could. */
async function restoreInstead({ name, copy }) {
  try {
    await api(`/v1/images/${copy.id}`, { method: "DELETE", version: copy.version });
  } catch (error) {
    if (error.status !== 404) throw error;
  }
  const { ids, waiting: problems } = await requestRestore([copy.removed_id]);
  for (const { reason } of problems) {
    tally.warnings.push({
      name,
      reason: `It could not be restored, so it stays as new. ${reason}`,
    });
  }
  return ids.length > 0;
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
  const [first, ...more] = tally.deletedBefore.map(({ name }) => name);
  restoreOffer.hidden = !first;
  offerText.textContent = more.length
    ? `${digits(more.length + 1)} of these were deleted earlier, and can return with their metadata.`
    : `${first} was deleted earlier, and can return with its metadata.`;
}

/** What a reload must not lose. The files themselves cannot be kept, so the unsent ones fail. */
function lastingTally() {
  if (!tally || uploadPanel.hidden) return null;
  const { stopped, clashes, deletedBefore, barrenFolders, ...lasting } = tally;
  const interrupted = [...sending, ...waiting, ...stopped, ...clashes];
  lasting.failed = [
    ...tally.failed.map(({ name, reason }) => ({ name, reason })),
    ...interrupted.map(({ name }) => ({ name, reason: INTERRUPTED })),
  ];
  return lasting.failed.length + lasting.warnings.length > 0 ? lasting : null;
}

const beforeReload = rememberedByTab("uploads", lastingTally);
if (beforeReload) {
  tally = { ...newTally(), ...beforeReload };
  report();
}

addEventListener("beforeunload", (event) => {
  if (workers || tally?.clashes.length) event.preventDefault();
});
