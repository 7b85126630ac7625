// Dragging a box on the query's picture.
import { clamp } from "./pictures.js";

const SHORTEST_DRAG = 6; // in screen pixels; anything less is a click

export function corners([x0, y0, x1, y1]) {
  return [
    [x0, y0],
    [x1, y0],
    [x1, y1],
    [x0, y1],
  ];
}

/**
 * Calls `onbox` with [x0, y0, x1, y1] when a box has been dragged on `frame`. A finger scrolls the
 * page instead, unless the frame lies in an element of the class "boxing".
 */
export function selectable(frame, outline, onbox) {
  let start = null; // the event that began the drag

  function pixelAt(event) {
    const { left, top, width, height } = frame.getBoundingClientRect();
    const shares = [(event.clientX - left) / width, (event.clientY - top) / height];
    return shares.map((share, axis) => Math.round(clamp(share, 0, 1) * frame.size[axis]));
  }

  function boxTo(event) {
    const [x0, y0] = pixelAt(start);
    const [x1, y1] = pixelAt(event);
    return [Math.min(x0, x1), Math.min(y0, y1), Math.max(x0, x1), Math.max(y0, y1)];
  }

  const isDrag = (event) =>
    event.pointerId === start?.pointerId &&
    Math.abs(event.clientX - start.clientX) > SHORTEST_DRAG &&
    Math.abs(event.clientY - start.clientY) > SHORTEST_DRAG;

  function abandon() {
    start = null;
    frame.draw(outline);
  }

  frame.classList.add("selectable");
  frame.onpointerdown = (event) => {
    if (event.button !== 0) return;
    if (event.pointerType === "touch" && !frame.closest(".boxing")) return;
    start = event;
    frame.setPointerCapture(event.pointerId);
  };
  frame.onpointermove = (event) => {
    if (isDrag(event)) frame.draw(corners(boxTo(event)));
  };
  frame.onpointerup = (event) => {
    if (!isDrag(event)) return abandon();
    onbox(boxTo(event));
    start = null;
  };
  frame.onpointercancel = abandon;
  return frame;
}
