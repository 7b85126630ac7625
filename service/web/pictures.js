// Pictures from the server, cards, and pictures with outlines on them.
// Every picture is the server's rendering. A browser cannot draw some files, and turns others
// differently, which would put boxes and outlines in the wrong place.
import { fetchBlob, upload } from "./api.js";
import { h, nameLine } from "./dom.js";
import { itemSummary } from "./item-summary.js";
import { persistently } from "./polling.js";

const SVG = "http://www.w3.org/2000/svg";
const TITLES = /^(title|name|product[ _]?name)$/i;

/** Puts a JPEG, or the promise of one, into a new <img>. An <img> cannot send the key itself. */
export function picture(jpeg, alt = "") {
  const image = h("img", { alt, draggable: "false" });
  const show = (blob) => {
    const address = URL.createObjectURL(blob);
    image.onload = () => URL.revokeObjectURL(address);
    image.src = address;
  };
  const giveUp = () => {
    image.alt = "No picture";
  };
  Promise.resolve(jpeg).then(show, giveUp);
  return image;
}

export function thumbnail(id, signal = new AbortController().signal) {
  return picture(persistently(() => fetchBlob(`/v1/images/${id}/thumbnail`, { signal }), signal));
}

/** The preview, or the thumbnail if the original is out of reach. */
export function fullPicture({ id }) {
  const fetchSmall = () => fetchBlob(`/v1/images/${id}/thumbnail`);
  return picture(fetchBlob(`/v1/images/${id}/preview`).catch(fetchSmall));
}

/** A file of the user's as { jpeg, width, height }, where the size is the file's own, upright. */
export async function fetchPreview(file, signal) {
  const response = await upload("/v1/preview", file, {}, { signal });
  return {
    jpeg: await response.blob(),
    width: Number(response.headers.get("X-Image-Width")),
    height: Number(response.headers.get("X-Image-Height")),
  };
}

/** `shown` is the <img>, if it is not the stored image's thumbnail. */
export function card(image, { action, onclick, signal, shown }, ...extra) {
  const opener = h(
    "button.picture",
    { type: "button", onclick, "aria-label": `${action} ${image.name}` },
    shown ?? thumbnail(image.id, signal),
  );
  const mark = image.missing && h("span.badge.missing", "File missing");
  const item = image.item && itemSummary(image.item);
  return h("li.card", opener, h(".text", item, nameLine(image.name), mark, extra));
}

/** An image that is of no item may still have a title among its metadata. */
export function withTitle(image) {
  const name = Object.keys(image.metadata).find((each) => TITLES.test(each));
  if (image.item || !name) return image;
  const { [name]: title, ...metadata } = image.metadata;
  return { ...image, metadata, item: { title: inWords(title) } };
}

/** One line that starts with any title, and unfolds to all the fields, its item's included. */
export function fields({ metadata, item }) {
  const isTitle = ([name]) => TITLES.test(name);
  const entries = Object.entries({ ...item?.fields, ...metadata })
    .filter(([name]) => !(item?.id && name in item))
    .sort((one, other) => isTitle(other) - isTitle(one));
  const lines = entries.map(([name, value]) => h("span.entry", `${name}: ${inWords(value)}`));
  return lines.length > 0 && h("details.metadata", h("summary.fields", lines));
}

export const inWords = (value) => [value].flat().join(", ");

export const clamp = (value, low, high) => Math.min(high, Math.max(low, value));

/** A picture under a layer of outlines, whose points are in its upright, full-size pixels. */
export function framed(image, outline, { width, height }) {
  const svg = document.createElementNS(SVG, "svg");
  svg.setAttribute("viewBox", `0 0 ${width} ${height}`);
  svg.setAttribute("preserveAspectRatio", "none");
  svg.ariaHidden = "true";
  const addPolygon = () => svg.appendChild(document.createElementNS(SVG, "polygon"));
  const region = addPolygon();

  const frame = h(".frame", image, svg);
  frame.style.setProperty("--ratio", width / height);
  frame.size = [width, height];
  frame.draw = (points) => region.setAttribute("points", points?.join(" ") ?? "");

  frame.draw(outline);
  return frame;
}
