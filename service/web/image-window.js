// A grid that holds only the rows near the screen, so any number of images scrolls alike.
// It lists the images up to one id, newest first, so that those added later move nothing.
import { api } from "./api.js";
import { h } from "./dom.js";
import { remembered } from "./place.js";
import { pause, persistently } from "./polling.js";

const PAGE = 120; // images a request
const LARGEST_PAGE = 1000;
const CACHED_PAGES = 50;
const SPARE_ROWS = 2; // above and below the screen
const ROW = 202; // a card and the gap below it, as in collection.css
// Browsers lay out nothing much taller. Beyond it, a pixel of scrolling moves the grid by more.
const TALLEST = 15e6;

export class ImageWindow {
  #options;
  #pages = new Map();
  #cards = new Map();
  #grid = h("ul.grid");
  #upTo = 0; // the highest id that is listed
  #drawing = 0;
  #top = null; // of the element in the document, when it was last laid out
  length = 0; // of the list
  element = h(".window", this.#grid);

  /**
   * `options` holds the API's `params`, an abort `signal`, `drawCard(image, signal)`, and
   * `onpage`, which gets each of the API's answers for its counts.
   */
  constructor(options) {
    this.#options = options;
    const { signal } = options;
    for (const event of ["scroll", "resize"])
      addEventListener(event, () => this.#draw(), { signal, passive: true });
    const resizes = new ResizeObserver(() => this.#holdStill());
    resizes.observe(document.body);
    signal.addEventListener("abort", () => resizes.disconnect());
  }

  /** Whether the user has scrolled into the list. */
  get isScrolled() {
    return this.element.getBoundingClientRect().top < 0;
  }

  /** Draws the list, at the place where the user left it if there is one. */
  async open() {
    const saved = remembered("images", () => this.#place() ?? (this.#top === null ? saved : null));
    this.#upTo = saved?.upTo ?? (await this.#newestId());
    await this.#page(0);
    this.#layOut();
    if (saved) {
      const pixels = (saved.above * saved.columns) / this.#columns();
      scrollBy(0, this.element.getBoundingClientRect().top + pixels);
    }
    await this.#draw();
  }

  /** Fetches the list again. It takes in the images that were added only `withNew`. */
  async refresh({ withNew }) {
    if (withNew) this.#upTo = await this.#newestId();
    this.#pages.clear();
    await this.#page(Math.floor(this.#layOut().start / PAGE));
    await this.#draw();
  }

  /** The images from one place in the list up to, but without, another. */
  async slice(start, end) {
    let images = [];
    let position = { offset: start };
    while (images.length < end - start && position.after !== null) {
      const limit = Math.min(LARGEST_PAGE, end - start - images.length);
      const page = await this.#fetch({ up_to: this.#upTo, limit, ...position });
      images = images.concat(page.images);
      position = { after: page.next };
    }
    return images;
  }

  /** The cards on the page, each as { image, element, index }. */
  get cards() {
    return [...this.#cards.values()];
  }

  #place() {
    if (!this.isScrolled) return null;
    const above = -this.element.getBoundingClientRect().top;
    return { upTo: this.#upTo, above, columns: this.#columns() };
  }

  #columns() {
    return getComputedStyle(this.#grid).gridTemplateColumns.split(" ").length;
  }

  #fetch(position) {
    const { params, signal } = this.#options;
    const all = [...params, ["order", "newest"], ...Object.entries(position)];
    return persistently(() => api("/v1/images", { params: all, signal }), signal);
  }

  async #newestId() {
    const { images } = await this.#fetch({ limit: 1 });
    return images[0]?.id ?? 0;
  }

  #page(number) {
    if (!this.#pages.has(number)) {
      const position = { up_to: this.#upTo, limit: PAGE, offset: number * PAGE };
      const page = this.#fetch(position).then((answer) => this.#received(number, page, answer));
      this.#pages.set(number, page);
      page.catch(() => this.#pages.delete(number));
      if (this.#pages.size > CACHED_PAGES) this.#pages.delete(this.#pages.keys().next().value);
    }
    return this.#pages.get(number);
  }

  /** If images have left the list or come back to it, the pages fetched before do not fit. */
  #received(number, page, answer) {
    if (this.#pages.get(number) !== page) return answer; // it was asked for before a refresh
    if (answer.total - answer.newer !== this.length) {
      this.length = answer.total - answer.newer;
      this.#pages = new Map([[number, page]]);
    }
    this.#options.onpage(answer);
    return answer;
  }

  async #draw() {
    if (!this.element.isConnected || this.#top === null) return;
    const drawing = ++this.#drawing; // a later call makes this one obsolete
    const { length } = this;
    const { start, end, offset } = this.#layOut();
    const numbers = [];
    for (let number = Math.floor(start / PAGE); number * PAGE < end; number++) numbers.push(number);
    // While the scroll bar is being dragged, only the place where it rests is fetched.
    if (numbers.some((number) => !this.#pages.has(number))) await pause(0.04, this.#options.signal);
    if (drawing !== this.#drawing) return;
    const pages = await Promise.all(numbers.map((number) => this.#page(number)));
    if (drawing !== this.#drawing) return;
    if (length !== this.length) return this.#draw();
    const skipped = start % PAGE;
    this.#grid.style.top = `${offset}px`;
    this.#show(pages.flatMap((page) => page.images).slice(skipped, skipped + end - start), start);
  }

  /** When a panel above the list grows or shrinks, the pictures on the screen stay in place. */
  #holdStill() {
    if (!this.element.isConnected || this.#top === null) return;
    const top = this.element.getBoundingClientRect().top + scrollY;
    if (this.#top < scrollY && Math.abs(top - this.#top) >= 1) scrollBy(0, top - this.#top);
    this.#top = top;
  }

  /** Sets the height, and gives the range of images to show and their offset from the top. */
  #layOut() {
    const columns = this.#columns();
    const fullHeight = Math.ceil(this.length / columns) * ROW;
    const height = Math.min(fullHeight, TALLEST);
    this.element.style.height = `${height}px`;
    this.#top ??= this.element.getBoundingClientRect().top + scrollY;
    const above = -this.element.getBoundingClientRect().top;
    const scrolled = Math.max(0, Math.min(above, height - innerHeight));
    const stretch = fullHeight > height ? (fullHeight - innerHeight) / (height - innerHeight) : 1;
    const top = scrolled * stretch; // the screen's place in a grid of the full height
    const firstRow = Math.max(0, Math.floor(top / ROW) - SPARE_ROWS);
    const endRow = Math.ceil((top + innerHeight) / ROW) + SPARE_ROWS;
    return {
      start: firstRow * columns,
      end: Math.min(this.length, endRow * columns),
      offset: firstRow * ROW - (top - scrolled),
    };
  }

  /** Cards that stay are not touched, which keeps the keyboard's focus. */
  #show(images, start) {
    const wanted = new Map(images.map((image) => [JSON.stringify(image), image]));
    for (const [key, { element, loading }] of this.#cards) {
      if (wanted.has(key)) continue;
      loading.abort();
      element.remove();
      this.#cards.delete(key);
    }
    let next = this.#grid.firstChild;
    let index = start;
    for (const [key, image] of wanted) {
      if (!this.#cards.has(key)) {
        const loading = new AbortController();
        const signal = AbortSignal.any([loading.signal, this.#options.signal]);
        this.#cards.set(key, { image, loading, element: this.#options.drawCard(image, signal) });
      }
      const card = this.#cards.get(key);
      card.index = index++;
      if (card.element === next) next = next.nextSibling;
      else this.#grid.insertBefore(card.element, next);
    }
  }
}
