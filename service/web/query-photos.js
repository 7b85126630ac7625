// The latest query photos, kept in this browser so that their searches survive a reload.
// A photo is { token, name, search, usedAt, preview }, where `search` is its latest state in the
// address. Its file is stored apart, and so is written only once.

const KEPT = 18;
const STORES = ["photos", "files"];

// All that this page has used. It is the only copy if the browser refuses to store any.
const inMemory = new Map();
let database;

function openDatabase() {
  return new Promise((resolve, reject) => {
    const opening = indexedDB.open("ticnn-queries", 1);
    opening.onupgradeneeded = () => {
      for (const name of STORES) opening.result.createObjectStore(name);
    };
    opening.onsuccess = () => resolve(opening.result);
    opening.onerror = () => reject(opening.error);
  });
}

/** Runs `work(photos, files)` as one transaction, and gives the result of the request it returns. */
async function stored(mode, work) {
  try {
    database ??= openDatabase();
    const transaction = (await database).transaction(STORES, mode);
    const request = work(...STORES.map((name) => transaction.objectStore(name)));
    await new Promise((resolve, reject) => {
      transaction.oncomplete = resolve;
      transaction.onabort = () => reject(transaction.error);
    });
    return request?.result;
  } catch (error) {
    console.warn("Query photos will not survive a reload.", error);
    return undefined;
  }
}

/** Gives the new photo's token. */
export async function keepPhoto(file) {
  const token = Math.random().toString(36).slice(2);
  const photo = { token, name: file.name, usedAt: Date.now() };
  inMemory.set(token, { photo, file });
  await stored("readwrite", (photos, files) => {
    photos.put(photo, token);
    files.put(file, token);
  });
  for (const old of (await allPhotos()).slice(KEPT)) await unstore(old.token);
  return token;
}

/** Gives { photo, file }, or null if this browser does not have it. */
export async function findPhoto(token) {
  if (!inMemory.has(token)) {
    const photo = await stored("readonly", (photos) => photos.get(token));
    const file = await stored("readonly", (_, files) => files.get(token));
    if (!photo || !file) return null;
    inMemory.set(token, { photo, file });
  }
  return inMemory.get(token);
}

export async function updatePhoto(photo, changes) {
  Object.assign(photo, changes, { usedAt: Date.now() });
  await stored("readwrite", (photos) => {
    photos.count(photo.token).onsuccess = ({ target }) => {
      if (target.result) photos.put(photo, photo.token); // else it has been forgotten
    };
  });
}

/** Those that turned out to be pictures, the latest first. */
export async function recentPhotos() {
  return (await allPhotos()).filter((photo) => photo.preview);
}

export async function forgetPhoto(token) {
  inMemory.delete(token);
  await unstore(token);
}

export async function forgetPhotos() {
  inMemory.clear();
  await stored("readwrite", (...stores) => {
    for (const store of stores) store.clear();
  });
}

async function allPhotos() {
  const all = (await stored("readonly", (photos) => photos.getAll())) ?? [];
  return all.sort((first, second) => second.usedAt - first.usedAt);
}

function unstore(token) {
  return stored("readwrite", (...stores) => {
    for (const store of stores) store.delete(token);
  });
}
