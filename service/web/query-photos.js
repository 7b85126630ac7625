// The latest query photos, kept until the tab is closed. They lie in its session storage, so that
// their searches survive a reload. A photo is { token, name, search, usedAt, preview }, where
// `search` is its latest state in the address.

const KEPT = 18;
const PREFIX = "ticnn-photo-";
const STORED_CHARACTERS = 2_000_000; // every browser allows a tab more than this
const STORED_FILE_BYTES = 200_000; // a larger file is stored only as its preview

// Each token's { photo, file }. The file is null if only its preview has survived a reload.
const photos = new Map(storedNames().map(restored));

indexedDB.deleteDatabase("ticnn-queries"); // where version 0.1 kept them for good

/** Gives the new photo's token. */
export function keepPhoto(file) {
  const token = Math.random().toString(36).slice(2);
  photos.set(token, { photo: { token, name: file.name, usedAt: Date.now() }, file });
  for (const old of latestFirst().slice(KEPT)) forgetPhoto(old.token);
  return token;
}

/** Gives { photo, file }, or undefined if this tab does not have it. */
export const findPhoto = (token) => photos.get(token);

export async function updatePhoto(photo, changes) {
  Object.assign(photo, changes, { usedAt: Date.now() });
  if (!photo.preview) return;
  const file = photos.get(photo.token)?.file;
  const preview = { ...photo.preview, jpeg: await asText(photo.preview.jpeg) };
  const original = file?.size <= STORED_FILE_BYTES ? await asText(file) : null;
  if (!photos.has(photo.token)) return; // it has been forgotten meanwhile
  store(photo.token, JSON.stringify({ photo: { ...photo, preview }, original }));
}

/** Those that turned out to be pictures, the latest first. */
export const recentPhotos = () => latestFirst().filter((photo) => photo.preview);

export function forgetPhoto(token) {
  photos.delete(token);
  sessionStorage.removeItem(PREFIX + token);
}

export function forgetPhotos() {
  for (const token of photos.keys()) forgetPhoto(token);
}

function latestFirst() {
  const all = [...photos.values()].map(({ photo }) => photo);
  return all.sort((first, second) => second.usedAt - first.usedAt);
}

/** Older photos make room. They stay in memory, until a reload. */
function store(token, text) {
  let room = STORED_CHARACTERS - text.length;
  if (room < 0) return;
  for (const other of latestFirst().filter((photo) => photo.token !== token)) {
    room -= sessionStorage.getItem(PREFIX + other.token)?.length ?? 0;
    if (room < 0) sessionStorage.removeItem(PREFIX + other.token);
  }
  try {
    sessionStorage.setItem(PREFIX + token, text);
  } catch (error) {
    if (error.name !== "QuotaExceededError") throw error; // a huge selection has the room
  }
}

function storedNames() {
  return Object.keys(sessionStorage).filter((name) => name.startsWith(PREFIX));
}

function restored(name) {
  const { photo, original } = JSON.parse(sessionStorage.getItem(name));
  photo.preview.jpeg = asFile(photo.preview.jpeg, photo.name);
  return [photo.token, { photo, file: original && asFile(original, photo.name) }];
}

/** In base64. */
function asText(blob) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.split(",").at(-1));
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(blob);
  });
}

function asFile(text, name) {
  return new File([Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0))], name);
}
