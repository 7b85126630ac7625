// Rerank and detection miss matches among images that have no local features yet. This says so.
import { api, pause } from "./api.js";
import { button, count, digits, fill, h } from "./dom.js";
import { isOpen } from "./tasks.js";

const POLL_SECONDS = 2;
const NEGLIGIBLE = 0.02; // a few unreadable originals do not deserve a note on every search

/** An element that stays empty if all is well. `afterSearch` offers to repeat the search. */
export function featuresNote(signal, afterSearch) {
  const note = h("p.note", { role: "status" });
  follow(note, signal, afterSearch);
  return note;
}

async function follow(note, signal, afterSearch) {
  let state = await fetchState(signal);
  while (state.isWorking) {
    fill(
      note,
      `Local features are still being made: ${digits(state.made)} of `,
      `${count(state.images, "image")} have them. Until all do, a search may miss a match.`,
    );
    await pause(POLL_SECONDS, signal);
    state = await fetchState(signal);
  }
  const missing = state.images - state.made;
  if (missing > NEGLIGIBLE * state.images) {
    const text = `${digits(missing)} of ${count(state.images, "image")} lack local features`;
    const make = async () => {
      await api("/v1/jobs", { method: "POST", json: { local_features: true } });
      await follow(note, signal, afterSearch);
    };
    fill(note, `${text}, so a search may miss a match. `, button("Make them", make, ".link"));
  } else if (afterSearch && note.hasChildNodes()) {
    const repeat = () => dispatchEvent(new HashChangeEvent("hashchange"));
    fill(note, "The local features are ready. ", button("Search again", repeat, ".link"));
  } else {
    fill(note);
  }
}

async function fetchState(signal) {
  // The jobs are asked for first, so that the counts are final if none is open.
  const { jobs } = await api("/v1/jobs", { params: { limit: 5 }, signal });
  const { images, local_features } = await api("/v1/collection", { signal });
  const made = local_features.images;
  return { images, made, isWorking: made < images && jobs.some(isOpen) };
}
