// Cards, and pictures with an outline on them.
import { thumbnail } from "./api.js";
import { h } from "./dom.js";

const SVG = "http://www.w3.org/2000/svg";

export function card(image, { action, onclick, signal }, ...extra) {
  const picture = h(
    "button.picture",
    { type: "button", onclick, "aria-label": `${action} ${image.name}` },
    thumbnail(image.id, signal),
  );
  return h("li.card", picture, h(".text", h(".name", { title: image.name }, image.name), extra));
}

export function fields({ metadata }) {
  const text = Object.entries(metadata)
    .map(([name, value]) => `${name}: ${value}`)
    .join(" · ");
  return text ? h(".fields", { title: text }, text) : null;
}

export const corners = ([x0, y0, x1, y1]) => [
  [x0, y0],
  [x1, y0],
  [x1, y1],
  [x0, y1],
];

/** `size` is the upright size in the API's pixels; without it, the picture's own counts. */
export function framed(image, outline, size) {
  const svg = document.createElementNS(SVG, "svg");
  const polygon = svg.appendChild(document.createElementNS(SVG, "polygon"));
  const frame = h(".frame", image, svg);
  frame.size = () => (size ? [size.width, size.height] : [image.naturalWidth, image.naturalHeight]);
  frame.draw = (points) => polygon.setAttribute("points", points?.join(" ") ?? "");
  svg.setAttribute("preserveAspectRatio", "none");
  svg.ariaHidden = "true";
  image.addEventListener("load", () =>
    svg.setAttribute("viewBox", `0 0 ${frame.size().join(" ")}`),
  );
  frame.draw(outline);
  return frame;
}

/** Calls `onbox` with [x0, y0, x1, y1] when a box has been dragged. */
export function selectable(frame, onbox) {
  let start = null;
  const at = (event) => {
    const { left, top, width, height } = frame.getBoundingClientRect();
    const shares = [(event.clientX - left) / width, (event.clientY - top) / height];
    return shares.map((share, axis) =>
      Math.round(Math.min(1, Math.max(0, share)) * frame.size()[axis]),
    );
  };
  const box = (event) =>
    [Math.min, Math.max].flatMap((pick) =>
      at(event).map((value, axis) => pick(value, at(start)[axis])),
    );
  const dragged = (event) =>
    start &&
    Math.min(Math.abs(event.clientX - start.clientX), Math.abs(event.clientY - start.clientY)) > 6;
  frame.classList.add("selectable");
  frame.onpointerdown = (event) => {
    start = event;
    frame.setPointerCapture(event.pointerId);
  };
  frame.onpointermove = (event) => dragged(event) && frame.draw(corners(box(event)));
  frame.onpointerup = (event) => {
    if (dragged(event)) onbox(box(event));
    start = null;
  };
  return frame;
}
