// Requests to the public API, with the key when the server wants one.
import { askForKey, forgetKey, storedKey } from "./key.js";

export const DEFAULT_NAME = "default";

/** The name of the collection that the page shows. Every request goes to that one. */
export const collectionName = new URLSearchParams(location.search).get("in") || DEFAULT_NAME;

/** A route such as /v1/images, as the page's collection has it. Any other stays as it is. */
export function inCollection(path) {
  if (collectionName === DEFAULT_NAME) return path;
  const prefix = `/v1/collections/${encodeURIComponent(collectionName)}/`;
  return path.replace(/^\/v1\/(?!collections(\/|$))/, prefix);
}

/** A request that failed. Its `status` is 0 if there was no answer. */
export class RequestError extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }

  /** Whether the same request may succeed later. */
  get isTemporary() {
    return [0, 408, 429].includes(this.status) || this.status >= 500;
  }
}

/** Waits for a step of a request, during which the connection may break. */
async function connected(step) {
  try {
    return await step;
  } catch (error) {
    if (error.name === "AbortError") throw error;
    throw new RequestError("The server cannot be reached. Is it running?", 0);
  }
}

function fetchOnce(path, key, { params = [], json, version, isForServer, ...options }) {
  const route = isForServer ? path : inCollection(path);
  const query = new URLSearchParams(params).toString();
  const headers = key ? { "X-API-Key": key } : {};
  if (version) headers["If-Match"] = `"${version}"`;
  if (json) {
    headers["Content-Type"] = "application/json";
    options.body = JSON.stringify(json);
  }
  return connected(fetch(query ? `.${route}?${query}` : `.${route}`, { headers, ...options }));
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
      key
        ? "That key is wrong, or has been revoked."
        : "This server needs one. It is kept until you close this tab.",
    );
  }
}

/** Gives a successful response, and throws the server's explanation of any other. */
export async function request(path, options) {
  const response = await send(path, options);
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({}));
  const { status } = response;
  throw new RequestError(problem.detail ?? `The server answered ${status}.`, status);
}

/** Gives the JSON of a successful response. */
export async function api(path, options) {
  const response = await request(path, options);
  return response.status === 204 ? null : connected(response.json());
}

/** Gives the body of a successful response. */
export async function fetchBlob(path, options) {
  const response = await request(path, options);
  return connected(response.blob());
}

export function upload(path, file, fields = {}, options = {}) {
  const body = new FormData();
  body.append("image", file);
  for (const [name, value] of Object.entries(fields)) body.append(name, value);
  return request(path, { method: "POST", body, ...options });
}
