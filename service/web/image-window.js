// A grid that holds only the rows near the screen, so any number of images scrolls alike.
import { api, pause } from "./api.js";
import { h } from "./dom.js";
import { card } from "./pictures.js";

const PAGE = 120; // images a request
const CACHED_PAGES = 50;
const SPARE_ROWS = 2; // above and below the screen
const ROW = 202; // a card and the gap below it, as in app.css
// Browsers lay out nothing much taller. Beyond it, a pixel of scrolling moves the grid by more.
const TALLEST = 15e6;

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

  /** Forgets what was fetched, and gives the API's first page. */
  async reload() {
    this.#pages.clear();
    const first = await this.#page(0);
    this.#total = first.total;
    return first;
  }

  #page(number) {
    if (!this.#pages.has(number)) {
      const params = [...this.params, ["limit", PAGE], ["offset", number * PAGE]];
      const page = api("/v1/images", { params, signal: this.signal });
      this.#pages.set(number, page);
      page.catch(() => this.#pages.delete(number));
      if (this.#pages.size > CACHED_PAGES) this.#pages.delete(this.#pages.keys().next().value);
    }
    return this.#pages.get(number);
  }

  async draw() {
    if (!this.element.isConnected) return;
    const drawing = ++this.#drawing; // a later call makes this one obsolete
    const { start, end, offset } = this.#layOut();
    const numbers = [];
    for (let number = Math.floor(start / PAGE); number * PAGE < end; number++) numbers.push(number);
    // While the scroll bar is being dragged, only the place where it rests is fetched.
    if (numbers.some((number) => !this.#pages.has(number))) await pause(0.04, this.signal);
    if (drawing !== this.#drawing) return;
    const pages = await Promise.all(numbers.map((number) => this.#page(number)));
    if (drawing !== this.#drawing) return;
    const skipped = start % PAGE;
    this.#grid.style.top = `${offset}px`;
    this.#show(pages.flatMap((page) => page.images).slice(skipped, skipped + end - start));
  }

  /** Sets the height, and gives the range of images to show and their offset from the top. */
  #layOut() {
    const columns = getComputedStyle(this.#grid).gridTemplateColumns.split(" ").length;
    const fullHeight = Math.ceil(this.#total / columns) * ROW;
    const height = Math.min(fullHeight, TALLEST);
    this.element.style.height = `${height}px`;
    const above = -this.element.getBoundingClientRect().top;
    const scrolled = Math.max(0, Math.min(above, height - innerHeight));
    const stretch = fullHeight > height ? (fullHeight - innerHeight) / (height - innerHeight) : 1;
    const top = scrolled * stretch; // the screen's place in a grid of the full height
    const firstRow = Math.max(0, Math.floor(top / ROW) - SPARE_ROWS);
    const endRow = Math.ceil((top + innerHeight) / ROW) + SPARE_ROWS;
    return {
      start: firstRow * columns,
      end: Math.min(this.#total, endRow * columns),
      offset: firstRow * ROW - (top - scrolled),
    };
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
