// What the present key may do. A view offers a write only through `ifWritable` or `canWrite`.
import { api, collectionName, DEFAULT_NAME } from "./api.js";
import { button, fill, h } from "./dom.js";
import { askForKey, forgetKey, storedKey } from "./key.js";
import { forgetPlaces } from "./place.js";
import { forgetPhotos } from "./query-photos.js";
import { addressIn, fetchCollections, showSwitcher } from "./switcher.js";

const KEY_KINDS = { read: "Read-only key", write: "Read-write key" };
let access = null;
let checkedKey = null;

export const canWrite = () => access?.can_write === true;

/** Whether it may write in all collections, and so add and remove them. */
export const canManageServer = () => canWrite() && !access.collections;

/** False on a server that asks for no key. */
export const hasKey = () => access.key !== "none";

/** The elements, or nothing for a read-only key. */
export const ifWritable = (...elements) => (canWrite() ? elements : null);

/** The folders on the server that jobs and evaluations may read. */
export const roots = () => access.roots;

/** Asks the server once for each key. No view is drawn before this has resolved. */
export async function loadAccess(signal) {
  if (access && checkedKey === storedKey()) return;
  access = null;
  try {
    access = await api("/v1/access", { signal });
    checkedKey = storedKey();
  } catch (error) {
    if ([403, 404].includes(error.status)) await offerOtherCollections(signal);
    throw error;
  } finally {
    showKey();
  }
}

/** If the address names no collection, the page opens the first that the key covers. */
async function offerOtherCollections(signal) {
  const [first] = await fetchCollections(signal);
  if (collectionName === DEFAULT_NAME && first.name !== DEFAULT_NAME) {
    location.replace(addressIn(first.name, location.hash));
    await new Promise(() => {}); // no error is shown meanwhile
  }
  await showSwitcher(document.querySelector("#switcher"), signal);
}

function showKey() {
  const change = () => void askForKey("It takes the place of the present one.");
  fill(
    document.querySelector("#key"),
    storedKey() &&
      access?.key !== "none" && [
        access && h("span.soft", KEY_KINDS[access.key]),
        button("Change key", change, ".link.change-key"),
        button("Sign out", signOut, ".link"),
      ],
  );
}

/** Leaves nothing of this user in the browser. */
function signOut() {
  forgetKey();
  forgetPlaces();
  forgetPhotos();
  history.replaceState(null, "", "#search");
  location.reload();
}
