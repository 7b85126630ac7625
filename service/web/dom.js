// Elements are built here and never from markup, so names and metadata stay text.

/** h("button.primary", { onclick }, "Save"). Null and false children are left out. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes);
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value != null && value !== false)
      element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, rest);
}

export function fill(element, ...children) {
  element.replaceChildren(
    ...children.flat(Infinity).filter((child) => child != null && child !== false),
  );
  return element;
}

export const button = (label, onclick, kind = "") =>
  h(`button${kind}`, { type: "button", onclick }, label);
export const count = (number, noun) =>
  `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
export const empty = (title, ...rest) => h(".empty.panel", h("h2", title), rest);

export function checkbox(label, name, checked) {
  return h("label.check", h("input", { type: "checkbox", name, checked }), label);
}

export function table(head, rows, kind = "") {
  const line = (cells, tag) =>
    h(
      "tr",
      cells.map((cell) => h(tag, cell)),
    );
  return h(
    ".scroll",
    h(
      `table${kind}`,
      h("thead", line(head, "th")),
      h(
        "tbody",
        rows.map((row) => line(row, "td")),
      ),
    ),
  );
}

export function form(onsubmit, kind, ...children) {
  const submit = (event) => {
    event.preventDefault();
    onsubmit(Object.fromEntries(new FormData(event.target)));
  };
  return h(`form${kind}`, { onsubmit: submit }, children);
}

export function dialog(label, kind, ...children) {
  const element = h(
    `dialog${kind}`,
    { "aria-label": label, onclose: () => element.remove() },
    h(".stack", children),
  );
  document.body.append(element);
  element.showModal();
  return element;
}
