// The user's place in each entry of the history, such as how far a list was scrolled.
// It is there again after Back, Forward and a reload.
import { collectionName } from "./api.js";

const STORED_AS = "ticnn-places";
const KEPT = 50;
const WHOLE_TAB = `in ${collectionName}`; // the key of what belongs to no one entry

const places = new Map(JSON.parse(sessionStorage.getItem(STORED_AS)) ?? []); // by entry
let entry = null;
let readers = new Map();
const tabReaders = new Map();

/** What was kept under `name` for this entry, if anything. */
export const recalled = (name) => places.get(entry)?.[name];

/** The same, and `read` is asked for the value to keep when the user leaves. */
export function remembered(name, read) {
  readers.set(name, read);
  return recalled(name);
}

/** As `remembered`, for a value that all entries of this collection share. */
export function rememberedByTab(name, read) {
  tabReaders.set(name, read);
  return places.get(WHOLE_TAB)?.[name];
}

/** Keeps the place in the entry that is being left, and turns to the present entry. */
export function enterPlace() {
  keep(entry, readers);
  if (!history.state?.entry) {
    history.replaceState({ entry: Math.random().toString(36).slice(2) }, "");
  }
  entry = history.state.entry;
  readers = new Map();
}

export function forgetPlaces() {
  readers.clear();
  tabReaders.clear();
  places.clear();
}

function keep(key, itsReaders) {
  if (!itsReaders.size) return;
  const place = { ...places.get(key) };
  for (const [name, read] of itsReaders) place[name] = read();
  places.delete(key); // so that it counts as the newest
  places.set(key, place);
  if (places.size > KEPT) places.delete(places.keys().next().value);
}

history.scrollRestoration = "manual"; // the browser would scroll before the view is there
addEventListener("pagehide", () => {
  keep(entry, readers);
  keep(WHOLE_TAB, tabReaders);
  sessionStorage.removeItem(STORED_AS);
  try {
    sessionStorage.setItem(STORED_AS, JSON.stringify([...places]));
  } catch (error) {
    if (error.name !== "QuotaExceededError") throw error; // a huge selection is not kept
  }
});
