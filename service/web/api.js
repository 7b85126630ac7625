// Requests to the public API, with the key when the server wants one.
import { h } from "./dom.js";
import { askForKey, forgetKey, storedKey } from "./key.js";

async function fetchOnce(path, key, { params = [], json, ...options }) {
  const query = new URLSearchParams(params).toString();
  const headers = key ? { "X-API-Key": key } : {};
  if (json) {
    headers["Content-Type"] = "application/json";
    options.body = JSON.stringify(json);
  }
  try {
    return await fetch(query ? `.${path}?${query}` : `.${path}`, { headers, ...options });
  } catch (error) {
    if (error.name === "AbortError") throw error;
    throw new Error("The server cannot be reached. Is it running?");
  }
}

/** Gives any response but a 401, for which it asks for the key and tries again. */
export async function send(path, options = {}) {
  while (true) {
    const key = storedKey();
    const response = await fetchOnce(path, key, options);
    if (response.status !== 401) return response;
    if (key !== storedKey()) continue; // another request has dealt with this key meanwhile
    forgetKey();
    await askForKey(
      key ? "That key is wrong." : "This server needs one. It is kept until you close this tab.",
    );
  }
}

/** Gives a successful response, and throws the server's explanation of any other. */
export async function request(path, options) {
  const response = await send(path, options);
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({}));
  throw new Error(problem.detail ?? `The server answered ${response.status}.`);
}

/** Gives the JSON of a successful response. */
export async function api(path, options) {
  const response = await request(path, options);
  return response.status === 204 ? null : response.json();
}

export function upload(path, file, fields = {}, options = {}) {
  const body = new FormData();
  body.append("image", file);
  for (const [name, value] of Object.entries(fields)) body.append(name, value);
  return request(path, { method: "POST", body, ...options });
}

/** Puts a file into an <img>, and resolves to whether the browser can draw it. */
export function showBlob(image, blob) {
  const address = URL.createObjectURL(blob);
  return new Promise((resolve) => {
    const finish = (event) => {
      URL.revokeObjectURL(address);
      resolve(event.type === "load");
    };
    image.onload = finish;
    image.onerror = finish;
    image.src = address;
  });
}

/** An <img> cannot send the key, so pictures are fetched. */
export function thumbnail(id, signal) {
  const image = h("img", { alt: "" });
  request(`/v1/images/${id}/thumbnail`, { signal })
    .then(async (response) => showBlob(image, await response.blob()))
    .catch(() => {
      image.alt = "No picture";
    });
  return image;
}

/** The original if a browser can draw it, else a preview, else the thumbnail. */
export function fullPicture({ id, media_type }) {
  const isForBrowsers = /^image\/(jpeg|png|gif|webp)$/.test(media_type);
  const kinds = [isForBrowsers ? "file" : "preview", "thumbnail"];
  const image = h("img", { alt: "", draggable: "false" });
  async function load() {
    for (const kind of kinds) {
      const response = await send(`/v1/images/${id}/${kind}`);
      if (response.ok && (await showBlob(image, await response.blob()))) return;
    }
    image.alt = "No picture";
  }
  load();
  return image;
}

/** Waits between two polls, and throws if the view has been left meanwhile. */
export async function pause(seconds, signal) {
  await new Promise((resolve) => setTimeout(resolve, 1000 * seconds));
  signal.throwIfAborted();
}
