// What holds a collection's searches back: missing local features, a missing model, or a source
// whose changes are not being noticed.
import { canWrite, ifWritable } from "./access.js";
import { redraw } from "./address.js";
import { api } from "./api.js";
import { button, count, digits, fill, h } from "./dom.js";
import { poll } from "./polling.js";

const POLL_SECONDS = 2;
const STATUS_SECONDS = 10;
const NEGLIGIBLE = 0.02; // a few unreadable originals do not deserve a note on every search

/** The sources that cannot be watched, and the offer of a model. It is hidden if all is well. */
export function statusNotes(signal) {
  const notes = h(".stack", { hidden: true });
  followStatus(notes, signal);
  return notes;
}

async function followStatus(notes, signal) {
  let shown = null;
  for await (const facts of poll(() => api("/v1/collection", { signal }), STATUS_SECONDS, signal)) {
    const offered = canWrite() && facts.images > 0 && facts.offered_model;
    const status = JSON.stringify([offered, facts.watch_problems]);
    if (status === shown) continue;
    shown = status;
    fill(notes, facts.watch_problems.map(watchNote), offered && modelOffer(offered));
    notes.hidden = !notes.hasChildNodes();
  }
}

function watchNote({ name, reason }) {
  return h("p.note.warning", { role: "status" }, `Changes in ${name} are not followed. ${reason}`);
}

function modelOffer(name) {
  const add = async () => {
    await api("/v1/models", { method: "POST", json: { name } });
    fill(note, `${name} is being added. `, h("a", { href: "#jobs" }, "See its progress"));
  };
  const note = h(
    "p.note",
    `The model ${name} finds far more solid and plain objects, and searches by words. `,
    "It is downloaded once, and search works while it reads your images. ",
    button(`Add ${name}`, add, ".link"),
  );
  return note;
}

/** An element that stays empty if all is well. `afterSearch` offers to repeat the search. */
export function featuresNote(signal, afterSearch) {
  const note = h("p.note", { role: "status" });
  follow(note, signal, afterSearch);
  return note;
}

async function follow(note, signal, afterSearch) {
  let state;
  for await (state of poll(() => fetchState(signal), POLL_SECONDS, signal)) {
    if (!state.isWorking) break;
    fill(
      note,
      `Local features are still being made: ${digits(state.made)} of `,
      `${count(state.images, "image")} have them. Until all do, a search may miss a match.`,
    );
  }
  const missing = state.images - state.made;
  if (missing > NEGLIGIBLE * state.images) {
    const text = `${digits(missing)} of ${count(state.images, "image")} lack local features`;
    const make = async () => {
      await api("/v1/jobs", { method: "POST", json: { local_features: true } });
      await follow(note, signal, afterSearch);
    };
    const offer = ifWritable(button("Make them", make, ".link"));
    fill(note, `${text}, so a search may miss a match. `, offer);
  } else if (afterSearch && note.hasChildNodes()) {
    fill(note, "The local features are ready. ", button("Search again", redraw, ".link"));
  } else {
    fill(note);
  }
}

async function fetchState(signal) {
  // The jobs are asked for first, so that the counts are final if none is open.
  const open = await api("/v1/jobs", { params: { open: true, brief: true, limit: 1 }, signal });
  const { images, local_features } = await api("/v1/collection", { signal });
  const made = local_features.images;
  return { images, made, isWorking: made < images && open.total > 0 };
}
