// The photo with its outlines and a legend, as a file. ticnn/annotations.py draws the same.
const LEAST_SIDE = 1200; // a small photo is enlarged, so that its numbers can be read
const LEGEND_COLUMN = 400;
const LINE = 30;
const GOLDEN_ANGLE = 137.5;

export const colourOf = (number) => `hsl(${(number * GOLDEN_ANGLE) % 360} 100% 68%)`;

/** The middle of an outline, and the shorter side of the box around it. */
export function middleOf(outline) {
  const [across, down] = [0, 1].map((axis) => outline.map((point) => point[axis]));
  const middle = (values) => (Math.min(...values) + Math.max(...values)) / 2;
  const span = (values) => Math.max(...values) - Math.min(...values);
  return { x: middle(across), y: middle(down), breadth: Math.min(span(across), span(down)) };
}

/** A promise of a JPEG. `frame` holds the photo, as `framed` made it. */
export function annotatedPicture(frame, objects) {
  const photo = frame.querySelector("img");
  const zoom = Math.max(LEAST_SIDE / Math.max(photo.naturalWidth, photo.naturalHeight), 1);
  const width = zoom * photo.naturalWidth;
  const height = zoom * photo.naturalHeight;
  const columns = Math.max(Math.floor(width / LEGEND_COLUMN), 1);
  const rows = Math.ceil(objects.length / columns);
  const canvas = document.createElement("canvas");
  canvas.width = Math.max(width, LEGEND_COLUMN);
  canvas.height = height + (rows + 1) * LINE;
  const pen = canvas.getContext("2d");
  pen.fillStyle = "white";
  pen.fillRect(0, 0, canvas.width, canvas.height);
  pen.drawImage(photo, 0, 0, width, height);
  pen.textBaseline = "middle";
  pen.lineJoin = "round";

  const scaled = (point) => point.map((value) => (value * width) / frame.size[0]);
  const column = canvas.width / columns;
  objects.forEach(({ label, units }, index) => {
    for (const { outline } of units) drawOutline(pen, index + 1, outline.map(scaled));
    const left = Math.floor(index / rows) * column;
    const middle = height + ((index % rows) + 1) * LINE;
    drawBadge(pen, index + 1, left + 24, middle, 12);
    pen.font = "18px sans-serif";
    pen.textAlign = "left";
    pen.fillText(`${units.length} ×  ${label}`, left + 46, middle, column - 56);
  });
  return new Promise((resolve) => canvas.toBlob(resolve, "image/jpeg", 0.9));
}

function drawOutline(pen, number, outline) {
  const path = new Path2D(`M${outline.join("L")}Z`);
  for (const [colour, lineWidth] of [
    ["black", 6],
    [colourOf(number), 4],
  ]) {
    Object.assign(pen, { strokeStyle: colour, lineWidth });
    pen.stroke(path);
  }
  const { x, y, breadth } = middleOf(outline);
  drawBadge(pen, number, x, y, Math.min(Math.max(breadth / 5, 9), 20));
}

function drawBadge(pen, number, x, y, radius) {
  Object.assign(pen, { fillStyle: colourOf(number), strokeStyle: "black", lineWidth: 1 });
  pen.beginPath();
  pen.arc(x, y, radius, 0, 2 * Math.PI);
  pen.fill();
  pen.stroke();
  Object.assign(pen, { fillStyle: "black", textAlign: "center" });
  pen.font = `${1.2 * radius}px sans-serif`;
  pen.fillText(number, x, y);
}
