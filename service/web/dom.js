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

export function button(label, onclick, kind = "") {
  return h(`button${kind}`, { type: "button", onclick }, label);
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

/** `onsubmit` gets the values of the named fields, as an object. */
export function form(onsubmit, kind, ...children) {
  const submit = (event) => {
    event.preventDefault();
    onsubmit(Object.fromEntries(new FormData(event.target)));
  };
  return h(`form${kind}`, { onsubmit: submit }, children);
}

/** Opens at once, and leaves the page when it is closed. */
export function dialog(label, kind, ...children) {
  const attributes = { "aria-label": label, onclose: () => element.remove() };
  const element = h(`dialog${kind}`, attributes, h(".stack", children));
  document.body.append(element);
  element.showModal();
  return element;
}
