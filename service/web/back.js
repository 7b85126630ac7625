// Back closes an open dialog before it leaves the view.
// A dialog adds an entry to the history, with the same address. If the dialog is closed in another
// way the entry stays, since none can be removed, and Back and Forward then pass over it.
import { requestClose } from "./dom.js";

const topDialog = () => [...document.querySelectorAll("dialog[open]")].at(-1);
const position = () => ({ address: location.href, isDialogs: history.state?.isDialogs === true });

export function closeDialogsOnBack() {
  let last = position();

  function addEntry() {
    // Before the first view is drawn there is nothing to return to, as when a key is asked for.
    const coversView = topDialog() && document.querySelector("main").hasChildNodes();
    if (!coversView || position().isDialogs) return;
    history.pushState({ ...history.state, isDialogs: true }, "");
    last = position();
  }

  function onpopstate() {
    const before = last;
    last = position();
    if (last.address !== before.address || last.isDialogs === before.isDialogs) return;
    if (last.isDialogs) return history.forward();
    if (!topDialog()) return history.back();
    requestClose(topDialog());
    addEntry(); // for a dialog that lay beneath, or that refused
  }

  new MutationObserver(addEntry).observe(document.body, { childList: true });
  addEventListener("popstate", onpopstate);
}
