// The address after # names the view and holds its state, so Back and bookmarks work.

/** The view's name as it is written, and its state as URLSearchParams. */
export function currentAddress() {
  const [, name, query] = location.hash.match(/^#?([^?]*)\??(.*)$/);
  return { name, state: new URLSearchParams(query) };
}

/** `state` with some values changed. An empty value removes its name, and a list repeats it. */
export function changed(state, changes) {
  const next = new URLSearchParams(state);
  for (const [name, value] of Object.entries(changes)) {
    next.delete(name);
    for (const each of [value].flat().filter(Boolean)) next.append(name, each);
  }
  return next;
}

export function goTo(view, state = {}) {
  const query = new URLSearchParams(state).toString();
  const hash = query ? `#${view}?${query}` : `#${view}`;
  if (hash === location.hash) redraw();
  else location.hash = hash;
}

/** Draws the present view again, with fresh answers. */
export function redraw() {
  dispatchEvent(new HashChangeEvent("hashchange"));
}
