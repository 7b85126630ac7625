// The choice among the server's collections. It stands in the address, as ?in=NAME.
import { api, collectionName, DEFAULT_NAME } from "./api.js";
import { fill, h } from "./dom.js";
import { storedKey } from "./key.js";

let listed = null;
let listedFor = null; // the key

/** The address of a view in a collection. The page loads anew there, so nothing carries over. */
export function addressIn(name, hash) {
  const query = name === DEFAULT_NAME ? "" : `?${new URLSearchParams({ in: name })}`;
  return `${location.pathname}${query}${hash}`;
}

/** Those that the key covers. The server is asked once for each key, or if `isFresh`. */
export async function fetchCollections(signal, isFresh = false) {
  if (isFresh || !listed || listedFor !== storedKey()) {
    listed = (await api("/v1/collections", { signal })).collections;
    listedFor = storedKey();
  }
  return listed;
}

/** A server with only its default collection shows none. */
export async function showSwitcher(holder, signal) {
  const names = (await fetchCollections(signal)).map(({ name }) => name);
  const state = JSON.stringify(names);
  if (holder.dataset.names === state) return; // else an open list would close
  holder.dataset.names = state;
  if (names.length === 1 && names[0] === DEFAULT_NAME && collectionName === DEFAULT_NAME) {
    fill(holder);
    return;
  }
  const option = (name) => h("option", { value: name, selected: name === collectionName }, name);
  const onchange = ({ target }) => {
    const address = addressIn(target.value, location.hash.split("?")[0]); // ids mean nothing there
    target.value = collectionName; // as Back must find it
    location.assign(address);
  };
  const options = [...new Set([...names, collectionName])].map(option);
  fill(holder, h("select", { "aria-label": "Switch collection", onchange }, options));
}
