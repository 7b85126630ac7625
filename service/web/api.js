// The public API, with the key when the server wants one.
import { button, dialog, form, h } from "./dom.js";

let asking = null;

export function askForKey(reason) {
  asking ??= new Promise((resolve) => {
    const save = ({ key }) => {
      sessionStorage.setItem("ticnn-key", key.trim());
      box.close();
      asking = null;
      resolve();
    };
    const input = h("input", {
      name: "key",
      type: "password",
      required: true,
      pattern: "[ -~]+",
      autocomplete: "current-password",
    });
    const box = dialog(
      "API key",
      "",
      h("h2", "Enter the API key"),
      h("p.soft", reason),
      form(
        save,
        ".stack",
        h("label", "API key", input),
        h(".actions", h("button.primary", "Continue")),
      ),
    );
    box.addEventListener("close", () => {
      if (asking && !sessionStorage.getItem("ticnn-key")) location.reload();
      asking = null;
      resolve();
    });
  });
  return asking;
}

/** Any answer but a 401, for which it asks for the key and tries again. */
export async function send(path, { params = [], json, ...options } = {}) {
  const query = new URLSearchParams(params).toString();
  for (;;) {
    const key = sessionStorage.getItem("ticnn-key");
    const headers = {
      ...(key && { "X-API-Key": key }),
      ...(json && { "Content-Type": "application/json" }),
    };
    const request = { headers, ...(json && { body: JSON.stringify(json) }), ...options };
    const response = await fetch(`.${path}${query && "?"}${query}`, request).catch((error) => {
      throw error.name === "AbortError"
        ? error
        : new Error("The server cannot be reached. Is it running?");
    });
    if (response.status !== 401) return response;
    if (key === sessionStorage.getItem("ticnn-key")) {
      sessionStorage.removeItem("ticnn-key");
      await askForKey(
        key ? "That key is wrong." : "This server needs one. It is kept until you close this tab.",
      );
    }
  }
}

export async function request(path, options) {
  const response = await send(path, options);
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({}));
  throw new Error(problem.detail ?? `The server answered ${response.status}.`);
}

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

/** Resolves to whether the browser can draw the file. */
export function show(image, blob) {
  const address = URL.createObjectURL(blob);
  return new Promise((resolve) => {
    image.onload = image.onerror = (event) => {
      URL.revokeObjectURL(address);
      resolve(event.type === "load");
    };
    image.src = address;
  });
}

/** An <img> cannot send the key, so pictures are fetched. */
export function thumbnail(id, signal) {
  const image = h("img", { alt: "" });
  request(`/v1/images/${id}/thumbnail`, { signal })
    .then(async (response) => show(image, await response.blob()))
    .catch(() => (image.alt = "No picture"));
  return image;
}

/** The original where it is in reach and the browser can draw it, else the thumbnail. */
export function fullPicture(id) {
  const image = h("img", { alt: "", draggable: "false" });
  (async () => {
    for (const kind of ["file", "thumbnail"]) {
      const response = await send(`/v1/images/${id}/${kind}`);
      if (response.ok && (await show(image, await response.blob()))) return;
    }
    image.alt = "No picture";
  })();
  return image;
}

/** Every error that nothing else shows ends up here, in the server's own words. */
addEventListener("unhandledrejection", (event) => {
  event.preventDefault();
  if (event.reason.name === "AbortError") return;
  const notice = h(
    ".panel",
    h("span.error", event.reason.message),
    button("Dismiss", () => notice.remove(), ".link"),
  );
  const open = [...document.querySelectorAll("dialog")].at(-1);
  if (open) open.firstChild.append(notice);
  else document.querySelector("#notices").replaceChildren(notice);
});

export function pause(seconds, signal) {
  return new Promise((resolve) => setTimeout(resolve, 1000 * seconds)).then(() =>
    signal.throwIfAborted(),
  );
}
