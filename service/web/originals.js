// Opening an image's own file: a PDF at its page, and a video at its time.
import { fetchBlob } from "./api.js";
import { button, dialog, h } from "./dom.js";
import { saveFile } from "./files.js";
import { storedKey } from "./key.js";
import { notify } from "./notices.js";

const isVideo = (image) => image.media_type.startsWith("video/");
const isPdf = (image) => image.media_type === "application/pdf";
const fragment = (image) => new URL(image.file_url, location.href).hash;
const seconds = (image) => Number(fragment(image).replace("#t=", ""));
const fileName = (image) => image.name.replace(/#(t|page)=[\d.]+$/, "").replace(/.*\//, "");
const fetchOriginal = (image) => fetchBlob(`/v1/images/${image.id}/file`);

export function downloadButton(image) {
  const download = async () => {
    try {
      saveFile(await fetchOriginal(image), fileName(image));
    } catch (error) {
      if (error.status !== 403) throw error;
      saveFile(await fetchBlob(`/v1/images/${image.id}/rendering`), `${fileName(image)}.png`);
      notify("The original records a position, so this key gets a PNG of the picture.");
    }
  };
  return button("Download the original", download, ".link");
}

/** A button for a page or a frame, and null for any other image. */
export function openButton(image, kind = "") {
  if (isVideo(image)) return button(`Play from ${clock(seconds(image))}`, () => play(image), kind);
  if (!isPdf(image)) return null;
  const page = fragment(image).replace("#page=", "") || 1;
  return button(`Open page ${page}`, () => openPdf(image), kind);
}

function clock(time) {
  const digits = new Date(1000 * time).toISOString().slice(11, 19);
  return digits.replace(/^00:/, "").replace(/^0/, "");
}

/** A player cannot send the key, so with one the whole file is fetched first. */
async function addressOf(image) {
  if (!storedKey()) return `.${image.file_url}`;
  return URL.createObjectURL(await fetchOriginal(image)) + fragment(image);
}

async function openPdf(image) {
  const tab = open(); // at once, or the browser takes it for a pop-up
  try {
    tab.location = new URL(await addressOf(image), location.href);
  } catch (error) {
    tab?.close();
    throw error;
  }
}

async function play(image) {
  const address = await addressOf(image);
  const note = h("p.note.warning", { hidden: true }, "This browser cannot play the video.");
  const onerror = () => {
    note.hidden = false;
  };
  const box = dialog(
    image.name,
    ".wide",
    h("h2", image.name),
    h("video", { src: address, controls: true, autoplay: true, onerror }),
    note,
    h(
      ".actions",
      h("a", { href: address, download: fileName(image) }, "Download"),
      button("Close", () => box.close(), ".primary"),
    ),
  );
  box.addEventListener("close", () => URL.revokeObjectURL(address));
}
