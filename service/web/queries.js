// The two kinds of query picture: a photo of the user's, and a stored image. Each is an object with
// a `name`; `ask(route's options)`, which gives the answer; and `load()`, which gives a function
// that draws the picture with an outline. Either is null if its picture is gone.
import { api, upload } from "./api.js";
import { fetchPreview, framed, fullPicture, picture } from "./pictures.js";
import { findPhoto, updatePhoto } from "./query-photos.js";

// The search log counts the searches of one visit as one person.
const VISIT = Math.random().toString(36).slice(2);

export function photoQuery(state, signal) {
  const found = findPhoto(state.get("file"));
  if (!found) return null;
  const { photo, file } = found;
  updatePhoto(photo, { search: state.toString() });
  return {
    name: photo.name,
    async ask(kind, options) {
      const params = kind === "detect" ? options : [...options, ["visit", VISIT]];
      const path = kind === "detect" ? "/v1/detect" : "/v1/query";
      if (!file) return askWithPreview(path, photo.preview, params, signal);
      const response = await upload(path, file, {}, { params, signal });
      return response.json();
    },
    async load() {
      if (!photo.preview) await updatePhoto(photo, { preview: await fetchPreview(file, signal) });
      const { preview } = photo;
      return (outline) => framed(picture(preview.jpeg, "The query"), outline, preview);
    },
  };
}

/** After a reload, a large photo is there only as its preview. Boxes and outlines keep its size. */
async function askWithPreview(path, { jpeg, width }, params, signal) {
  const scale = (await createImageBitmap(jpeg)).width / width;
  const reduced = (box) => box.split(",").map((value) => value * scale);
  const enlarged = (outline) => outline?.map((point) => point.map((value) => value / scale));
  const scaled = params.map(([name, value]) => [name, name === "box" ? reduced(value) : value]);
  const answer = await (await upload(path, jpeg, {}, { params: scaled, signal })).json();
  for (const object of answer.objects ?? []) {
    for (const each of [object, ...(object.units ?? [])]) each.outline = enlarged(each.outline);
  }
  for (const result of answer.results ?? answer.objects.flatMap(({ results }) => results)) {
    result.query_outline = enlarged(result.query_outline);
  }
  return answer;
}

export async function storedQuery(state, signal) {
  const path = `/v1/images/${encodeURIComponent(state.get("id"))}`;
  const image = await api(path, { signal }).catch((error) => {
    if (error.status !== 404) throw error;
  });
  if (!image) return null;
  return {
    name: image.name,
    ask: (_, params) =>
      api(`${path}/similar`, { params: [...params, ["exclude_self", true]], signal }),
    load: async () => (outline) => framed(fullPicture(image), outline, image),
  };
}
