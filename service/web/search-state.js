// A search is described by the address after #, so that Back and bookmarks work.

const files = new Map(); // by the token in the address; they last as long as the page
let latest = new URLSearchParams(); // the next search starts from the options of this one

export const queryFile = (state) => files.get(state.get("file"));

export function rememberSearch(state) {
  latest = state;
}

/** Goes to the latest search with some values changed. An empty value removes its name. */
export function changeSearch(changes) {
  const next = new URLSearchParams(latest);
  for (const [name, value] of Object.entries(changes)) {
    if (value) next.set(name, value);
    else next.delete(name);
  }
  location.hash = `search?${next}`;
}

/** Words and pictures have other models and other scores, so neither carries over between them. */
function changeQuery(query) {
  const changesKind = latest.has("text") !== Boolean(query.text);
  const options = changesKind ? { model: null, min_score: null } : {};
  changeSearch({ id: null, file: null, text: null, box: null, ...options, ...query });
}

export function searchFrom(id) {
  changeQuery({ id, mode: null });
}

/** "More of this kind": by a model that knows what things are, and with no check of identity. */
export function searchForKind(id, model) {
  const plain = { rerank: "off", verified_only: null, min_confidence: null, min_score: null };
  changeQuery({ id, model, mode: null, ...plain });
}

export function searchForWords(text) {
  changeQuery({ text, mode: null });
}

export function searchFor(file) {
  const token = Math.random().toString(36).slice(2);
  files.set(token, file);
  changeQuery({ file: token });
}
