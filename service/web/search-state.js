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

export function searchFrom(id) {
  changeSearch({ id, file: null, box: null, mode: null });
}

export function searchFor(file) {
  const token = Math.random().toString(36).slice(2);
  files.set(token, file);
  changeSearch({ file: token, id: null, box: null });
}
