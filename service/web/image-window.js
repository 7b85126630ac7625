// A grid that holds only the rows near the screen, so any number of images scrolls alike.
import { api } from "./api.js";
import { h } from "./dom.js";
import { card } from "./pictures.js";

const PAGE = 120;
const ROW = 202; // a card and the gap below it, as in app.css
const TALLEST = 15e6; // browsers lay out nothing much taller; beyond it the scroll bar is compressed

export class ImageWindow {
  #pages = new Map();
  #cards = new Map();
  #grid = h("ul.grid");
  #total = 0;
  #drawing = 0;
  element = h(".window", this.#grid);

  constructor(params, signal, onopen) {
    Object.assign(this, { params, signal, onopen });
    for (const event of ["scroll", "resize"])
      addEventListener(event, () => this.draw(), { signal, passive: true });
  }

  async reload() {
    this.#pages.clear();
    this.#total = (await this.#page(0)).total;
    return this.#total;
  }

  #page(number) {
    if (!this.#pages.has(number)) {
      const params = [...this.params, ["limit", PAGE], ["offset", number * PAGE]];
      const page = api("/v1/images", { params, signal: this.signal });
      this.#pages.set(number, page);
      page.catch(() => this.#pages.delete(number));
      if (this.#pages.size > 50) this.#pages.delete(this.#pages.keys().next().value);
    }
    return this.#pages.get(number);
  }

  async draw() {
    if (!this.element.isConnected) return;
    const drawing = ++this.#drawing;
    const columns = getComputedStyle(this.#grid).gridTemplateColumns.split(" ").length;
    const full = Math.ceil(this.#total / columns) * ROW;
    const height = Math.min(full, TALLEST);
    this.element.style.height = `${height}px`;
    const scrolled = Math.max(
      0,
      Math.min(-this.element.getBoundingClientRect().top, height - innerHeight),
    );
    const top =
      full > height ? (scrolled * (full - innerHeight)) / (height - innerHeight) : scrolled;
    const firstRow = Math.max(0, Math.floor(top / ROW) - 2);
    const [start, end] = [
      firstRow * columns,
      Math.min(this.#total, (Math.ceil((top + innerHeight) / ROW) + 2) * columns),
    ];
    const numbers = [];
    for (let number = Math.floor(start / PAGE); number * PAGE < end; number++) numbers.push(number);
    // While the scroll bar is being dragged, only the place where it rests is fetched.
    if (numbers.some((number) => !this.#pages.has(number)))
      await new Promise((resolve) => setTimeout(resolve, 40));
    if (drawing !== this.#drawing) return;
    const pages = await Promise.all(numbers.map((number) => this.#page(number)));
    if (drawing !== this.#drawing) return;
    this.#grid.style.top = `${firstRow * ROW - (top - scrolled)}px`;
    this.#show(
      pages.flatMap((page) => page.images).slice(start % PAGE, (start % PAGE) + end - start),
    );
  }

  /** Cards that stay are not touched, which keeps the keyboard's focus. */
  #show(images) {
    const wanted = new Map(images.map((image) => [JSON.stringify(image), image]));
    for (const [key, { element, loading }] of this.#cards) {
      if (wanted.has(key)) continue;
      loading.abort();
      element.remove();
      this.#cards.delete(key);
    }
    let next = this.#grid.firstChild;
    for (const [key, image] of wanted) {
      if (!this.#cards.has(key)) {
        const loading = new AbortController();
        this.#cards.set(key, {
          loading,
          element: card(image, {
            action: "Open",
            onclick: () => this.onopen(image),
            signal: loading.signal,
          }),
        });
      }
      const { element } = this.#cards.get(key);
      if (element === next) next = next.nextSibling;
      else this.#grid.insertBefore(element, next);
    }
  }
}
