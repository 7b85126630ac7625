// Cards, and pictures with outlines on them.
import { thumbnail } from "./api.js";
import { h } from "./dom.js";

const SVG = "http://www.w3.org/2000/svg";
const SHORTEST_DRAG = 6; // in screen pixels; anything less is a click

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

export function corners([x0, y0, x1, y1]) {
  return [
    [x0, y0],
    [x1, y0],
    [x1, y1],
    [x0, y1],
  ];
}

const clamp = (value, low, high) => Math.min(high, Math.max(low, value));

/**
 * A picture under a layer of outlines, whose points are in the upright picture's full-size pixels.
 * `size` gives those as { width, height }, and is needed where `image` may be only a thumbnail.
 */
export function framed(image, outline, size) {
  const svg = document.createElementNS(SVG, "svg");
  svg.setAttribute("preserveAspectRatio", "none");
  svg.ariaHidden = "true";
  const addPolygon = () => svg.appendChild(document.createElementNS(SVG, "polygon"));
  const region = addPolygon();
  const loaded = new Promise((resolve) => image.addEventListener("load", resolve));

  const frame = h(".frame", image, svg);
  frame.size = () => (size ? [size.width, size.height] : [image.naturalWidth, image.naturalHeight]);
  frame.draw = (points) => region.setAttribute("points", points?.join(" ") ?? "");

  /** Adds an outline to click on, with a numbered button at its centre for the keyboard. */
  frame.addObject = (points, number, onclick) => {
    const polygon = addPolygon();
    polygon.classList.add("object");
    polygon.setAttribute("points", points.join(" "));
    polygon.addEventListener("click", onclick);
    const attributes = { type: "button", "aria-label": `Object ${number}`, onclick };
    const marker = h("button.marker", attributes, number);
    loaded.then(() => {
      ["left", "top"].forEach((edge, axis) => {
        const centre = points.reduce((sum, point) => sum + point[axis], 0) / points.length;
        marker.style[edge] = `${clamp((100 * centre) / frame.size()[axis], 5, 95)}%`;
      });
      frame.append(marker);
    });
    return { polygon, marker };
  };

  loaded.then(() => svg.setAttribute("viewBox", `0 0 ${frame.size().join(" ")}`));
  frame.draw(outline);
  return frame;
}

/** Calls `onbox` with [x0, y0, x1, y1] when a box has been dragged. */
export function selectable(frame, onbox) {
  let start = null; // the event that began the drag

  function pixelAt(event) {
    const { left, top, width, height } = frame.getBoundingClientRect();
    const shares = [(event.clientX - left) / width, (event.clientY - top) / height];
    return shares.map((share, axis) => Math.round(clamp(share, 0, 1) * frame.size()[axis]));
  }

  function boxTo(event) {
    const [x0, y0] = pixelAt(start);
    const [x1, y1] = pixelAt(event);
    return [Math.min(x0, x1), Math.min(y0, y1), Math.max(x0, x1), Math.max(y0, y1)];
  }

  const isDrag = (event) =>
    start !== null &&
    Math.abs(event.clientX - start.clientX) > SHORTEST_DRAG &&
    Math.abs(event.clientY - start.clientY) > SHORTEST_DRAG;

  frame.classList.add("selectable");
  frame.onpointerdown = (event) => {
    start = event;
    frame.setPointerCapture(event.pointerId);
  };
  frame.onpointermove = (event) => {
    if (isDrag(event)) frame.draw(corners(boxTo(event)));
  };
  frame.onpointerup = (event) => {
    if (isDrag(event)) onbox(boxTo(event));
    start = null;
  };
  return frame;
}
