// Selecting many images of the collection, to delete or edit them together.
import { canWrite } from "./access.js";
import { deleteMany, editMany } from "./bulk.js";
import { button, digits, h } from "./dom.js";
import { remembered } from "./place.js";

const MOST = 50_000; // the browser holds each name

export class Selection {
  #images;
  #chosen; // each image's { name, version } by its id, or null while the user is not selecting
  #last = null; // the place in the list of the image that was picked last
  #status = h("b.grow", { role: "status" });
  #all = button("", () => this.#addRange(0, this.#images.length), ".link");
  #actions;
  switch = button("Select", () => this.#turn(!this.isOn));

  /** `images` is the ImageWindow. `onchange` is called when images have been changed. */
  constructor(images, onchange) {
    this.#images = images;
    const saved = remembered("selection", () => this.#chosen && [...this.#chosen]);
    this.#chosen = saved && canWrite() ? new Map(saved) : null;
    const onsettled = (ids) => {
      for (const id of ids) this.#chosen?.delete(id);
      if (!this.#chosen?.size) this.#turn(false);
    };
    const onedited = (id, image) => (image ? this.#add(image) : this.#chosen?.delete(id));
    this.#actions = [
      button("Edit metadata", () => editMany(this.#list(), onedited, onchange)),
      button("Delete", () => deleteMany(this.#list(), onsettled, onchange), ".danger"),
    ];
    const done = button("Done", () => this.#turn(false));
    const attributes = { role: "toolbar", "aria-label": "Selection" };
    const buttons = h(".row", this.#actions, done);
    this.bar = h(".panel.row.selection", attributes, this.#status, this.#all, buttons);
    this.draw();
  }

  get isOn() {
    return this.#chosen !== null;
  }

  /** Selects or unselects an image. With `asRange`, selects all between it and the last one. */
  async pick(image, asRange) {
    const { index } = this.#images.cards.find((card) => card.image.id === image.id);
    const last = this.#last;
    this.#last = index;
    if (asRange && last !== null) {
      return this.#addRange(Math.min(last, index), Math.max(last, index) + 1);
    }
    if (!this.#chosen.delete(image.id)) this.#add(image);
    this.draw();
  }

  /** Makes a card say what a click on it does, and whether it is selected. */
  mark(card, image) {
    const control = card.querySelector(".picture");
    control.ariaLabel = `${this.isOn ? "Select" : "Open"} ${image.name}`;
    control.ariaPressed = this.isOn ? String(this.#chosen.has(image.id)) : null;
  }

  draw() {
    const size = this.#chosen?.size ?? 0;
    const { length, cards } = this.#images;
    this.bar.hidden = !this.isOn;
    this.switch.ariaPressed = String(this.isOn);
    this.#status.textContent = `${digits(size)} selected`;
    this.#all.textContent = `Select all ${digits(length)}`;
    for (const action of this.#actions) action.disabled = size === 0;
    for (const { element, image } of cards) this.mark(element, image);
  }

  #list() {
    return [...this.#chosen].map(([id, image]) => ({ id, ...image }));
  }

  #add({ id, name, version }) {
    this.#chosen?.set(id, { name, version });
  }

  #turn(isOn) {
    this.#chosen = isOn ? new Map() : null;
    this.#last = null;
    this.draw();
  }

  async #addRange(start, end) {
    if (end - start > MOST) {
      throw new Error(`At most ${digits(MOST)} images can be selected at once. Add a filter.`);
    }
    for (const image of await this.#images.slice(start, end)) this.#add(image);
    this.draw();
  }
}
