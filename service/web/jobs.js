// Indexing jobs: starting one, the current ones, and the history of all.
import { roots } from "./access.js";
import { api } from "./api.js";
import { button, count, dialog, empty, form, h } from "./dom.js";
import { jobPanels } from "./job-panel.js";
import { pagedList } from "./paging.js";
import { rememberedByTab } from "./place.js";
import { poll } from "./polling.js";
import { isOpen } from "./tasks.js";

const MOST_OPEN = 500; // the most that the API lists
const MOST_ENDED = 3; // beside the collection; the history has the others
const RECENT_MILLISECONDS = 3_600_000;
const HISTORY_PAGE = 20;

const dismissed = new Set(rememberedByTab("dismissed jobs", () => [...dismissed]));
export const dismissJob = (id) => dismissed.add(id);

export function startJob() {
  const start = async ({ path }) => {
    await api("/v1/jobs", { method: "POST", json: { path: path.trim() } });
    box.close();
  };
  const close = button("Cancel", () => box.close());
  const input = h("input", { name: "path", required: true, autofocus: true });
  const rootChoice = (root) => {
    const choose = () => {
      input.value = root;
      input.focus();
    };
    return h("li", button(root, choose, ".link"));
  };
  const fields = form(
    start,
    ".stack",
    h("p.soft", "The server may read these roots. Choose one, and add a subfolder if you like."),
    h("ul.roots", { "aria-label": "Roots" }, roots().map(rootChoice)),
    h("label", "A folder or archive under one of the server's roots", input),
    h(".actions", roots().length > 0 && close, h("button.primary", "Start")),
  );
  const noRoots = [
    h("p", "The server may read no folder. Start it with ", h("code", "--root FOLDER"), "."),
    h(".actions", roots().length === 0 && close),
  ];
  const title = "Index a server folder";
  const box = dialog(title, ".of-view", h("h2", title), roots().length ? fields : noRoots);
}

const fetchJobs = (params, signal) =>
  api("/v1/jobs", { params: { brief: true, ...params }, signal });

/**
 * Gives a function that fetches the jobs of interest: the unfinished ones in the order in which
 * they will run, then the last to end, and those that have ended with problems since the first call.
 */
export function currentJobs(signal) {
  const known = new Map();
  let oldest = null; // no ended job before this id is of interest

  return async () => {
    const { jobs: open } = await fetchJobs({ open: true, limit: MOST_OPEN }, signal);
    const { jobs: ended } = await fetchJobs({ open: false, limit: MOST_ENDED }, signal);
    oldest ??= ended[0]?.id ?? 0;
    const listed = [...open, ...ended.filter(({ id }) => id >= oldest)];
    for (const { id } of [...known.values()].filter(isOpen)) {
      if (listed.some((job) => job.id === id)) continue;
      try {
        listed.push(await api(`/v1/jobs/${id}`, { params: { brief: true }, signal }));
      } catch (error) {
        if (error.status !== 404) throw error;
        known.delete(id); // a server that watches folders keeps only its latest rescans
      }
    }
    for (const job of listed) known.set(job.id, job);
    const all = [...known.values()];
    const waiting = all.filter(isOpen).sort((first, second) => first.id - second.id);
    const finished = all.filter((job) => !isOpen(job)).sort(lastToEndFirst);
    return [...waiting, ...worthShowing(finished)];
  };
}

/** Of several jobs on the same paths, such as the rescans of a folder, only the last counts. */
function worthShowing(finished) {
  const subject = ({ request }) => JSON.stringify([request.paths, request.model]);
  const lastOfEach = [...Map.groupBy(finished, subject).values()].map(([last]) => last);
  const isLatest = (job) =>
    job === finished[0] && Date.now() - Date.parse(job.finished_at) < RECENT_MILLISECONDS;
  const hasProblems = (job) =>
    job.status === "failed" || Object.values(job.problem_counts).some(Boolean);
  return lastOfEach
    .filter((job) => (isLatest(job) || hasProblems(job)) && !dismissed.has(job.id))
    .slice(0, MOST_ENDED);
}

const lastToEndFirst = (first, second) =>
  Date.parse(second.finished_at) - Date.parse(first.finished_at);

export async function jobHistoryView(show, _, signal) {
  const title = h("h1.grow", "Jobs");
  const panels = jobPanels();
  const nothing = empty("No job has run yet", h("p", "Jobs that this server runs are kept here."));

  async function load(offset, limit) {
    const { jobs, total } = await fetchJobs({ offset, limit }, signal);
    title.textContent = total ? count(total, "job") : "Jobs";
    panels.update(jobs);
    return { total, content: total ? panels : nothing };
  }

  const list = pagedList(HISTORY_PAGE, load, "jobs");
  await list.refresh();
  show(h(".stack", title, list));
  keepRefreshing(list, signal);
}

async function keepRefreshing(list, signal) {
  for await (const _ of poll(list.refresh, 1, signal));
}
