// Files that the user hands over, and files to save.
// A picker and a drop give { files, folders }: each file as { file, name }, named by its path if
// it lies in a folder, and the names of the folders that were chosen.
import { button, h } from "./dom.js";

// Hidden files, and what file managers leave behind.
const LITTER = /(^|\/)(\.|@eaDir\/|__MACOSX\/|Thumbs\.db$|desktop\.ini$)/i;
const DOWNLOAD_SECONDS = 60; // for the browser to take a file that is saved
const withoutLitter = (files) => files.filter(({ name }) => !LITTER.test(name));

/** A button that opens the file chooser. `attributes` are those of its <input>. */
export function picker(label, attributes, onfiles, kind) {
  const onchange = async () => {
    const all = [...input.files].map((file) => ({
      file,
      name: file.webkitRelativePath || file.name,
    }));
    input.value = "";
    if (attributes.webkitdirectory) {
      const folder = all[0]?.name.split("/")[0] ?? "The folder";
      await onfiles({ files: withoutLitter(all), folders: [folder] });
    } else if (all.length) {
      await onfiles({ files: all, folders: [] });
    }
  };
  const input = h("input", { type: "file", hidden: true, onchange, ...attributes });
  return [button(label, () => input.click(), kind), input];
}

export async function droppedFiles(transfer) {
  // The items are gone once the event returns, so they are all taken before anything is awaited.
  const items = [...transfer.items]
    .filter((item) => item.kind === "file")
    .map((item) => [item.webkitGetAsEntry(), item.getAsFile()]);
  const found = await Promise.all(
    items.map(([entry, file]) => (entry ? walk(entry) : { file, name: file.name })),
  );
  const folders = items.filter(([entry]) => entry?.isDirectory).map(([entry]) => entry.name);
  return { files: withoutLitter(found.flat()), folders };
}

async function walk(entry) {
  if (entry.isFile)
    return [{ file: await new Promise(entry.file.bind(entry)), name: entry.fullPath.slice(1) }];
  const reader = entry.createReader();
  const found = [];
  while (true) {
    const batch = await new Promise(reader.readEntries.bind(reader)); // at most 100 at a time
    if (!batch.length) return found.flat();
    found.push(...(await Promise.all(batch.map(walk))));
  }
}

/** A spreadsheet copies its cells as text and as a picture, and the text is what is meant. */
export function pastedFiles({ clipboardData, target }) {
  const isTyping = target instanceof Element && target.matches("input, textarea");
  const isCells = /<table|google-sheets/i.test(clipboardData.getData("text/html"));
  if (clipboardData.types.includes("text/plain") && (isTyping || isCells)) return [];
  return [...clipboardData.files].map((file) => ({
    file,
    name: `pasted-${Date.now()}-${file.name}`,
  }));
}

export function saveFile(blob, name) {
  const address = URL.createObjectURL(blob);
  h("a", { href: address, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(address), 1000 * DOWNLOAD_SECONDS);
}

/** `rows` are lists of texts and numbers. */
export function csvFile(rows) {
  const lines = rows.map((row) => `${row.map(cell).join(",")}\r\n`);
  return new Blob(["\ufeff", ...lines], { type: "text/csv" }); // the mark tells Excel it is UTF-8
}

/** Text that a spreadsheet would run as a formula gets an apostrophe in front. */
function cell(text) {
  if (typeof text === "number") return text;
  const inert = /^(\s*[=+\-@]|[\t\r])/.test(text) ? `'${text}` : text;
  return `"${inert.replaceAll('"', '""')}"`;
}
