// What to do with a file whose name another picture has: keep both, replace that one, or skip it.
import { api } from "./api.js";
import { button, checkbox, count, fill, h } from "./dom.js";
import { fetchPreview, picture, thumbnail } from "./pictures.js";

/** "a/IMG.JPG" and 2 give "a/IMG (2).JPG". */
export const numbered = (name, number) => name.replace(/(\.[^./]*)?$/, ` (${number})$&`);

/**
 * Asks about the first of the files given to `update(clashes)`. `onchoice` gets "both", "replace"
 * or "skip", and whether that holds for all the others too.
 */
export function clashQuestion(onchoice) {
  const title = h("p");
  const pictures = h(".clash-pictures");
  const forAll = checkbox("", "for_all", false);
  const forAllText = forAll.appendChild(h("span"));
  const choice = (label, value, kind) =>
    button(label, () => onchoice(value, !forAll.hidden && forAll.control.checked), kind);
  const choices = h(
    ".row",
    choice("Keep both", "both", ".primary"),
    choice("Replace", "replace"),
    choice("Skip", "skip"),
    forAll,
  );
  const attributes = { hidden: true, "aria-label": "A name that is taken" };
  const element = h("section.stack.clash", attributes, title, pictures, choices);
  let shown;

  element.update = (clashes) => {
    const [first] = clashes;
    element.hidden = !first;
    forAll.hidden = clashes.length < 2;
    forAllText.textContent = `Do the same with ${count(clashes.length - 1, "more file")}`;
    if (first === shown) return;
    shown = first;
    forAll.control.checked = false;
    if (!first) return fill(pictures);
    fill(title, "Another picture has the name ", h("b", first.name), ".");
    const preview = fetchPreview(first.file).then(({ jpeg }) => jpeg);
    fill(pictures, storedFigure(first), figure(picture(preview), "The new file"));
  };
  return element;
}

const figure = (image, caption) => h("figure", image, h("figcaption.soft", caption));

export async function imageNamed(name) {
  return (await api("/v1/images", { params: { name } })).images[0];
}

/** The picture that is shown becomes the clash's `rival`, the one that may be replaced. */
function storedFigure(clash) {
  const element = figure(null, "In the collection");
  imageNamed(clash.name).then((image) => {
    clash.rival = image;
    if (image) element.prepend(thumbnail(image.id));
  });
  return element;
}
