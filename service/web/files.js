// Files from a picker or a drop, as { file, name }. A file in a folder is named by its path.
import { button, h } from "./dom.js";

// Hidden files, and what file managers leave behind.
const LITTER = /(^|\/)(\.|@eaDir\/|__MACOSX\/|Thumbs\.db$|desktop\.ini$)/i;
const withoutLitter = (files) => files.filter(({ name }) => !LITTER.test(name));

/** A button that opens the file chooser. `attributes` are those of its <input>. */
export function picker(label, attributes, onfiles, kind) {
  const onchange = () => {
    const files = withoutLitter(
      [...input.files].map((file) => ({ file, name: file.webkitRelativePath || file.name })),
    );
    if (files.length) onfiles(files);
    input.value = "";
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
  return withoutLitter(found.flat());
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
