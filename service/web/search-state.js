// Going from one search to the next.
import { changed, currentAddress, goTo } from "./address.js";
import { keepPhoto } from "./query-photos.js";

export const hasQuery = (state) => ["file", "id", "text"].some((name) => state.has(name));

/** Options carry over only from a search that is on the screen, so none applies unseen. */
function shownSearch() {
  const { name, state } = currentAddress();
  return name === "search" && hasQuery(state) ? state : new URLSearchParams();
}

/** Goes to the present search with some values changed. An empty value removes its name. */
export function changeSearch(changes) {
  goTo("search", changed(shownSearch(), changes));
}

/** Words and pictures have other models and other scores, so neither carries over between them. */
function changeQuery(query) {
  const shown = shownSearch();
  const changesKind = shown.has("text") !== Boolean(query.text);
  const options = changesKind ? { model: null, min_score: null } : {};
  // "More of this kind" set these for its own search alone.
  const ofKind = shown.has("of_kind") ? { of_kind: null, model: null, rerank: null } : {};
  changeSearch({ id: null, file: null, text: null, box: null, ...options, ...ofKind, ...query });
}

export function searchFrom(id) {
  changeQuery({ id, mode: null });
}

/** "More of this kind": by a model that knows what things are, and with no check of identity. */
export function searchForKind(id, model) {
  const plain = { rerank: "off", verified_only: null, min_confidence: null, min_score: null };
  changeQuery({ id, model, mode: null, of_kind: "yes", ...plain });
}

export function searchForWords(text) {
  changeQuery({ text, mode: null });
}

export function searchFor(file) {
  changeQuery({ file: keepPhoto(file) });
}
