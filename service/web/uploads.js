// A queue of uploads that carries on while other views are shown.
import { upload } from "./api.js";
import { button, count, h } from "./dom.js";
import { failures } from "./tasks.js";

const AT_ONCE = 3;
const [bar, status, failedList] = [
  h("progress", { "aria-label": "Uploading" }),
  h("p.soft.grow", { role: "status" }),
  failures(),
];
const stop = button("Stop", () => {
  tally.total -= waiting.length;
  waiting = [];
});
export const uploadPanel = h(".panel", { hidden: true }, bar, h(".row", status, stop), failedList);

let waiting = [];
let workers = 0;
let tally;

export function addFiles(files) {
  if (!workers) tally = { total: 0, added: 0, known: 0, failed: [] };
  tally.total += files.length;
  waiting = waiting.concat(files);
  while (workers < AT_ONCE && waiting.length) work();
  report();
}

async function work() {
  workers++;
  for (let next; (next = waiting.shift()); report()) {
    try {
      const response = await upload("/v1/images", next.file, { name: next.name });
      tally[response.status === 201 ? "added" : "known"]++;
    } catch (error) {
      tally.failed.push({ name: next.name, reason: error.message });
    }
  }
  workers--;
  report();
  if (!workers) uploadPanel.dispatchEvent(new Event("added"));
}

function report() {
  uploadPanel.hidden = false;
  bar.hidden = stop.hidden = !workers;
  bar.max = tally.total;
  bar.value = tally.added + tally.known + tally.failed.length;
  status.textContent = `${tally.added} of ${count(tally.total, "file")} added${tally.known ? `, ${tally.known} there already` : ""}.`;
  failedList.update(tally.failed);
}

addEventListener("beforeunload", (event) => workers && event.preventDefault());
