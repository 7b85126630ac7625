// What the views of groups and of matches share: following the server's work until it is done.
import { ifWritable } from "./access.js";
import { api } from "./api.js";
import { button, count, digits, fill, h } from "./dom.js";
import { pause, persistently } from "./polling.js";
import { isOpen } from "./tasks.js";

const WORK_SECONDS = 3; // of each request, unless a job is doing the work
const POLL_SECONDS = 1;

/**
 * An element that shows the progress of /v1/`kind`, for the query `params`.
 * Its `follow(answer)` takes each answer of that route, and calls `refresh` as the work goes on.
 */
export function comparing(kind, params, refresh, signal) {
  const route = `/v1/${kind}`;
  const bar = h("progress", { "aria-label": "Comparing" });
  const text = h("span.grow.soft", { role: "status" });
  const background = button("Carry on in the background", start, ".link");
  const stop = button("Stop", cancel, ".link");
  const resume = button("Carry on", carryOn, ".link");
  const controls = h(".row", text, resume, ifWritable(background, stop));
  const element = h(".panel.stack", { hidden: true }, bar, controls);
  let latest;
  let isFollowing = false;
  let isStopped = false;

  async function start() {
    await api(route, { method: "POST", json: params });
    await carryOn();
  }
  async function cancel() {
    isStopped = true;
    await api(`${route}/jobs/${latest.job}`, { method: "DELETE" });
    await refresh();
  }
  async function carryOn() {
    isStopped = false;
    await refresh();
  }

  async function step() {
    const ask = (path, query) => persistently(() => api(path, { params: query, signal }), signal);
    if (!latest.job) return ask(route, { ...params, limit: 1, seconds: WORK_SECONDS });
    const path = `${route}/jobs/${latest.job}`;
    await pause(POLL_SECONDS, signal);
    const job = await ask(path);
    if (!isOpen(job) && job.status !== "done") isStopped = true;
    if (job.status === "failed") throw new Error(job.error);
  }

  function draw() {
    const { complete, checked, images, job } = latest;
    element.hidden = complete;
    Object.assign(bar, { max: images || 1, value: checked });
    const rest = job ? "It goes on if you leave." : "It goes on while this page is open.";
    fill(text, `Compared ${digits(checked)} of ${count(images, "image")}. `, !isStopped && rest);
    background.hidden = Boolean(job) || isStopped;
    stop.hidden = !job || isStopped;
    resume.hidden = !isStopped;
  }

  element.follow = async (answer) => {
    latest = answer;
    draw();
    if (isFollowing) return;
    isFollowing = true;
    try {
      while (!latest.complete && !isStopped) {
        await step();
        await refresh();
      }
    } catch (error) {
      isStopped = true;
      draw();
      throw error;
    } finally {
      isFollowing = false;
    }
  };
  return element;
}
