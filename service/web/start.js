// The start page: the ways to begin a search.
import { canWrite } from "./access.js";
import { goTo } from "./address.js";
import { api } from "./api.js";
import { featuresNote, statusNotes } from "./collection-notes.js";
import { button, count, empty, fill, form, h } from "./dom.js";
import { picker } from "./files.js";
import { activeFilters } from "./filters.js";
import { card, picture } from "./pictures.js";
import { forgetPhoto, recentPhotos } from "./query-photos.js";
import { activeOptions } from "./search-options.js";
import { searchFor, searchFrom } from "./search-state.js";
import { fetchModels, wordsBox } from "./words.js";

const QUERY_FILES = [
  "image/*,.heic,.heif,.jxl,.psd,.psb,.dng,.cr2,.cr3,.nef,.arw,.orf,.raf,.rw2,.pdf",
  "video/*,.3g2,.asf,.f4v,.flv,.m2t,.m2ts,.mkv,.mts,.qt,.ts,.vob",
].join();

export function photoPickers(label, kind) {
  const take = ({ files }) => searchFor(files[0].file);
  const isTouchScreen = matchMedia("(pointer: coarse)").matches;
  return h(
    ".row.pickers",
    picker(label, { accept: QUERY_FILES }, take, kind),
    isTouchScreen && picker("Take a photo", { accept: "image/*", capture: "environment" }, take),
  );
}

export async function startView(show, signal) {
  const params = { limit: 12, order: "newest" };
  const { images, total } = await api("/v1/images", { params, signal });
  if (!total) return show(emptyCollection());
  const models = await fetchModels(signal);
  const invitation = h(
    ".empty.drop",
    h("h1", "Find the same object or scene"),
    h(
      "p",
      `Drop or paste a photo to search ${count(total, "image")}, `,
      "however it was turned, scaled or cropped.",
    ),
    photoPickers("Choose a photo", ".primary"),
  );
  const newest = images.map((image) =>
    card(image, { action: "Search from", onclick: () => searchFrom(image.id), signal }),
  );
  show(
    h(
      ".stack",
      featuresNote(signal),
      statusNotes(signal),
      invitation,
      h(".columns.boxes", nameBox(), wordsBox(models)),
      recentSearches(),
      h("h2", "Or start from a recent image"),
      h("ul.grid", newest),
    ),
  );
}

function emptyCollection() {
  const title = "The collection is empty";
  if (!canWrite()) return empty(title, h("p", "Adding photos takes a read-write key."));
  const advice =
    "Add some photos first. Then show one here to find the same object or scene among them.";
  return empty(title, h("p", advice), h("a", { href: "#collection" }, "Add photos"));
}

function nameBox() {
  const attributes = {
    type: "search",
    name: "name_has",
    required: true,
    placeholder: "Any part of a file's name",
    "aria-label": "Find by name",
  };
  const find = (values) => goTo("collection", { name_has: values.name_has.trim() });
  return form(find, ".row", h("input.grow", attributes), h("button", "Find"));
}

function recentSearches() {
  const section = h("section.stack", { "aria-label": "Recent searches" });

  function searchCard({ token, name, search, preview }) {
    const state = new URLSearchParams(search);
    const kind = state.get("mode") === "detect" ? "detect" : "picture";
    const labels = [...activeFilters(state), ...activeOptions(state, kind)].map((one) => one.label);
    const summary = [kind === "detect" && "Detect objects", ...labels].filter(Boolean).join(" · ");
    const forgetIt = () => {
      forgetPhoto(token);
      draw();
    };
    const forget = button("Forget", forgetIt, ".link");
    forget.ariaLabel = `Forget ${name}`;
    const onclick = () => goTo("search", state);
    return card(
      { name },
      { action: "Search again for", onclick, shown: picture(preview.jpeg) },
      summary && h(".fields", { title: summary }, summary),
      h(".row", forget),
    );
  }

  function draw() {
    const photos = recentPhotos();
    section.hidden = !photos.length;
    const title = h(
      "div",
      h("h2", "Your recent searches"),
      h("p.soft", "Only this tab keeps them, until it is closed."),
    );
    fill(section, title, h("ul.grid", photos.map(searchCard)));
  }

  draw();
  return section;
}
