// What the present key may do. A view offers a write only through `ifWritable` or `canWrite`.
import { api } from "./api.js";
import { button, fill, h } from "./dom.js";
import { askForKey, forgetKey, storedKey } from "./key.js";
import { forgetPlaces } from "./place.js";
import { forgetPhotos } from "./query-photos.js";

const KEY_KINDS = { read: "Read-only key", write: "Read-write key" };
let access = null;
let checkedKey = null;

export const canWrite = () => access?.can_write === true;

/** The elements, or nothing for a read-only key. */
export const ifWritable = (...elements) => (canWrite() ? elements : null);

/** The folders on the server that jobs and evaluations may read. */
export const roots = () => access.roots;

/** Asks the server once for each key. No view is drawn before this has resolved. */
export async function loadAccess(signal) {
  if (access && checkedKey === storedKey()) return;
  access = await api("/v1/access", { signal });
  checkedKey = storedKey();
  const change = () => void askForKey("It takes the place of the present one.");
  fill(
    document.querySelector("#key"),
    access.key in KEY_KINDS && [
      h("span.soft", KEY_KINDS[access.key]),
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
