// Elements are built here and never from markup, so names and metadata stay text.
// A `kind` is a list of classes as in a selector: ".primary", or ".row.end".

/** h("button.primary", { onclick }, "Save"). Null and false children are left out. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes);
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (isGiven(value)) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, rest);
}

const isGiven = (value) => value != null && value !== false;

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(isGiven));
  return element;
}

export const digits = (number) => number.toLocaleString("en");
export const count = (number, noun) => `${digits(number)} ${noun}${number === 1 ? "" : "s"}`;

/** What a view shows when it has nothing to list. */
export const empty = (title, ...rest) => h(".empty.panel", h("h2", title), rest);

/** A name on one line. If it is too long, its start is cut off, since names differ at the end. */
export const nameLine = (name) => h(".name", { title: name }, h("bdi", { dir: "ltr" }, name));

/** A listener that ignores further events until the promise that `action` returns has settled. */
function oneAtATime(action) {
  let isBusy = false;
  return async (event) => {
    if (isBusy) return;
    const control = event.currentTarget;
    const outcome = action(event);
    if (!(outcome instanceof Promise)) return;
    isBusy = true;
    control.ariaBusy = "true";
    try {
      await outcome;
    } finally {
      isBusy = false;
      control.ariaBusy = null;
    }
  };
}

/** If `onclick` returns a promise, the button waits for it before it can be used again. */
export function button(label, onclick, kind = "") {
  return h(`button${kind}`, { type: "button", onclick: oneAtATime(onclick) }, label);
}

export function checkbox(label, name, checked) {
  return h("label.check", h("input", { type: "checkbox", name, checked }), label);
}

export function table(head, rows, kind = "") {
  const line = (cells, tag) => {
    const elements = cells.map((cell) => h(tag, cell));
    return h("tr", elements);
  };
  const body = rows.map((row) => line(row, "td"));
  return h(".scroll", h(`table${kind}`, h("thead", line(head, "th")), h("tbody", body)));
}

/** `onsubmit` gets the values of the named fields, as an object. It is waited for as a button's. */
export function form(onsubmit, kind, ...children) {
  const submit = oneAtATime(({ target }) => onsubmit(Object.fromEntries(new FormData(target))));
  const element = h(`form${kind}`, { onsubmit: submit }, children);
  element.addEventListener("submit", (event) => event.preventDefault());
  return element;
}

/** Opens at once, and leaves the page when it is closed. */
export function dialog(label, kind, ...children) {
  const attributes = { "aria-label": label, onclose: () => element.remove() };
  const element = h(`dialog${kind}`, attributes, h(".stack", children));
  document.body.append(element);
  element.showModal();
  return element;
}

/** Closes a dialog, unless it refuses the event "cancel", as one with unsaved edits does. */
export function requestClose(element) {
  if (element.dispatchEvent(new Event("cancel", { cancelable: true }))) element.close();
}
