// <ticnn-search>: search a shop by photo. See docs/shop.md.

// An attribute such as text-take="…" replaces each of these.
const WORDS = {
  label: "Search by photo",
  take: "Take a photo",
  choose: "Choose a photo",
  hint: "or drop or paste one here",
  photo: "Your photo",
  crop: "Drag the corners around the product.",
  start: "Top left corner of the crop. Use the arrow keys",
  end: "Bottom right corner of the crop. Use the arrow keys",
  whole: "Use the whole photo",
  searching: "Searching…",
  match: "We found a match.",
  alike: "No exact match, but these look alike.",
  more: "These look alike.",
  empty: "Nothing was found. Try another photo.",
  unavailable: "Out of stock",
  right: "This is it",
  none: "None of these",
  thanks: "Thank you for telling us.",
  retry: "Try again",
  unreadable: "This file cannot be read as a photo. Try another.",
  large: "This file is too large. Try a smaller photo.",
  refused: "Search by photo is not set up for this site.",
  busy: "Too many searches just now. Try again in a moment.",
  offline: "The search cannot be reached. Check your connection.",
  failed: "Something went wrong. Try again.",
};
const ERRORS = {
  0: "offline",
  401: "refused",
  403: "refused",
  413: "large",
  422: "unreadable",
  429: "busy",
  503: "busy",
};
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const WHOLE = [0, 0, 1, 1]; // left, top, right and bottom, as shares of the photo
const LEAST = 0.08; // of a crop's sides

// Unlike a <style> element, this passes a strict Content Security Policy.
const sheet = new CSSStyleSheet();
sheet.replaceSync(`
:host { display: block; --accent: var(--ticnn-accent, #0b6e75); --round: var(--ticnn-radius, 8px) }
:host([hidden]), [hidden], ul:empty { display: none !important }
section { display: grid; gap: 12px }
p, ul { margin: 0; padding: 0 }
button { font: inherit; color: inherit; background: none; cursor: pointer; min-height: 44px;
  padding: 0 14px; border: 1px solid #8888; border-radius: var(--round) }
[part~=picker] { display: flex; flex-wrap: wrap; gap: 10px; align-items: center;
  justify-content: center; padding: 16px; border: 2px dashed #8888; border-radius: var(--round) }
[part~=primary], [aria-pressed=true] { background: var(--accent);
  color: var(--ticnn-on-accent, #fff); border-color: #0000 }
[part~=editor] { display: grid; gap: 18px; justify-items: center; padding: 12px 22px 0 }
[part~=photo] { position: relative; user-select: none; cursor: crosshair }
canvas { display: block; max-width: 100%; max-height: min(30vh, 260px) }
[part~=help] { display: flex; flex-wrap: wrap; gap: 8px; place-items: center; place-content: center }
[part~=crop] { position: absolute; border: 2px solid #fff; box-shadow: 0 0 0 1px #000 }
[part~=handle] { position: absolute; width: 44px; inset: -22px auto auto -22px; border: 0;
  touch-action: none; cursor: move;
  background: radial-gradient(var(--accent) 8px, #fff 9px 11px, #0000 12px) }
[part~=end] { inset: auto -22px -22px auto }
[part~=status], [part~=price] { font-weight: 600 }
ul { display: grid; gap: 14px; list-style: none;
  grid-template-columns: repeat(auto-fill, minmax(var(--ticnn-card-width, 140px), 1fr)) }
li, a { display: grid; gap: 4px; color: inherit; text-decoration: none; overflow-wrap: anywhere }
li { grid-template-rows: 1fr auto }
a { align-content: start }
img { width: 100%; aspect-ratio: 1; object-fit: contain; background: #fff;
  border-radius: var(--round) }
[part~=none], [part~=retry] { justify-self: start }
@media (pointer: fine) { [part~=take] { display: none } }
@media (pointer: coarse) { [part~=hint] { display: none } }
@media (forced-colors: active) { [part~=handle] { border: 2px solid } }
`);

/** Builds an element with these part names. Text is never parsed as markup. */
function h(tag, part, properties, ...children) {
  const element = Object.assign(document.createElement(tag), { part, ...properties });
  element.append(...children.filter(Boolean));
  return element;
}

const clamp = (value, low, high) => Math.min(high, Math.max(low, value));

/** A region of `source`, on white, with at most `side` pixels a side. */
function reduced(source, [left, top, right, bottom], side) {
  const width = (right - left) * source.width;
  const height = (bottom - top) * source.height;
  const scale = Math.min(1, side / width, side / height);
  const size = [width, height].map((length) => Math.max(1, Math.round(scale * length)));
  const canvas = h("canvas", "", { width: size[0], height: size[1], role: "img" });
  const context = canvas.getContext("2d");
  context.fillStyle = "#fff";
  context.fillRect(0, 0, ...size);
  context.imageSmoothingQuality = "high";
  context.drawImage(source, left * source.width, top * source.height, width, height, 0, 0, ...size);
  return canvas;
}

class TicnnSearch extends HTMLElement {
  #visit = Math.random().toString(36); // the log counts this page's searches as one person
  #root = this.attachShadow({ mode: "open" });
  #editor = h("div", "editor", { hidden: true });
  #status = h("p", "status", { role: "status", tabIndex: -1 });
  #answer = h("section", "answer");
  #request;
  #file;
  #photo;
  #box;

  connectedCallback() {
    document.addEventListener("paste", this.#paste);
    if (this.#root.firstChild) return;
    const hint = h("span", "hint", {}, this.#say("hint"));
    const picker = h("div", "picker", {}, this.#picker("take"), this.#picker("choose"), hint);
    const parts = [picker, h("slot", ""), this.#editor, this.#status, this.#answer];
    const box = h("section", "box", { ariaLabel: this.#say("label") }, ...parts);
    box.ondragover = (event) => event.preventDefault();
    box.ondrop = (event) => this.#receive(event, event.dataTransfer);
    this.#root.adoptedStyleSheets = [sheet];
    this.#root.append(box);
  }

  disconnectedCallback() {
    document.removeEventListener("paste", this.#paste);
  }

  /** Searches for a File or a Blob. One that the browser cannot decode is sent as it is. */
  async search(file) {
    this.#file = file;
    const upright = await createImageBitmap(file).catch(() => null);
    if (file !== this.#file) return;
    this.#photo = upright && reduced(upright, WHOLE, 2048);
    this.#editor.hidden = !upright;
    if (upright) this.#showEditor();
    return this.#find();
  }

  #say = (name) => this.getAttribute(`text-${name}`) ?? WORDS[name];

  #button = (name, onclick, part = "") =>
    h("button", `button ${name} ${part}`, { onclick }, this.#say(name));

  #emit = (name, detail) =>
    this.dispatchEvent(new CustomEvent(`ticnn-${name}`, { detail, bubbles: true, composed: true }));

  #url = (path) => new URL(`.${path}`, import.meta.url);

  #picker(name) {
    const input = h("input", "", { type: "file", accept: "image/*" });
    if (name === "take") input.setAttribute("capture", "environment");
    input.onchange = () => {
      if (input.files[0]) this.search(input.files[0]);
      input.value = ""; // so that the same file can be chosen again
    };
    return this.#button(name, () => input.click(), "primary");
  }

  #paste = (event) => {
    const isTyping = event.composedPath()[0].matches?.(":read-write");
    if (this.offsetWidth && !isTyping) this.#receive(event, event.clipboardData);
  };

  #receive(event, { files }) {
    if (event.type === "drop" || files[0]) event.preventDefault();
    if (!files[0]) return;
    event.stopImmediatePropagation();
    this.search(files[0]);
  }

  #showEditor() {
    const crop = h("div", "crop");
    const frame = h("div", "photo", {}, this.#photo, crop);
    let timer;
    const setBox = (box) => {
      this.#box = box;
      const margins = [box[1], 1 - box[2], 1 - box[3], box[0]];
      crop.style.inset = margins.map((share) => `${100 * share}%`).join(" ");
    };
    const findSoon = () => {
      clearTimeout(timer);
      timer = setTimeout(() => this.#find(), 400);
    };
    // `corner` is 0 for the top left one and 2 for the other: its place in the box.
    const move = (corner, point) => {
      const box = [...this.#box];
      point.forEach((value, axis) => {
        const range = corner ? [box[axis] + LEAST, 1] : [0, box[axis + 2] - LEAST];
        box[corner + axis] = clamp(value, ...range);
      });
      setBox(box);
    };
    const handles = ["start", "end"].map((name, index) => {
      const onkeydown = (event) => {
        const point = ARROWS[event.key]?.map((by, axis) => this.#box[2 * index + axis] + by / 25);
        if (!point) return;
        event.preventDefault();
        move(2 * index, point);
        findSoon();
      };
      return h("button", `handle ${name}`, { ariaLabel: this.#say(name), onkeydown });
    });
    const pointAt = ({ clientX, clientY }) => {
      const { x, y, width, height } = frame.getBoundingClientRect();
      return [(clientX - x) / width, (clientY - y) / height].map((share) => clamp(share, 0, 1));
    };
    frame.onpointerdown = (down) => {
      const index = handles.indexOf(down.target);
      if (down.button || (index < 0 && down.pointerType === "touch")) return; // it may scroll
      const before = this.#box;
      const [x0, y0] = pointAt(down);
      frame.setPointerCapture(down.pointerId);
      frame.onpointermove = (event) => {
        const [x, y] = pointAt(event);
        if (index >= 0) return move(2 * index, [x, y]);
        if (Math.abs(x - x0) < LEAST || Math.abs(y - y0) < LEAST) return;
        setBox([Math.min(x, x0), Math.min(y, y0), Math.max(x, x0), Math.max(y, y0)]);
      };
      frame.onpointerup = frame.onpointercancel = () => {
        frame.onpointermove = frame.onpointerup = frame.onpointercancel = null;
        if (this.#box !== before) findSoon();
      };
    };
    const whole = this.#button("whole", () => {
      setBox(WHOLE);
      findSoon();
    });
    this.#photo.ariaLabel = this.#say("photo");
    crop.append(...handles);
    setBox(WHOLE);
    this.#editor.replaceChildren(frame, h("p", "help", {}, this.#say("crop"), whole));
  }

  /** Gives the answer's JSON. On a failure it tells the shopper, and gives null. */
  async #post(route, request) {
    const name = this.getAttribute("collection");
    const url = this.#url(`/v1${name ? `/collections/${name}` : ""}/${route}`);
    const headers = { "X-API-Key": this.getAttribute("key") ?? "", ...request.headers };
    const response = await fetch(url, { ...request, method: "POST", headers }).catch(() => null);
    const body = await response?.json().catch(() => null);
    if (request.signal?.aborted) return null;
    if (response?.ok && body) return body;
    const status = response?.status ?? 0;
    const isOurFault = status === 422 && body?.error !== "BadImage";
    this.#status.textContent = this.#say((!isOurFault && ERRORS[status]) || "failed");
    console.warn(
      "ticnn-search:",
      body?.detail ?? "No answer. Is this site among the key's origins?",
    );
    this.#emit("error", { status, message: body?.detail });
    return null;
  }

  async #find() {
    this.#request?.abort();
    this.#request = new AbortController();
    const { signal } = this.#request;
    this.#status.textContent = this.#say("searching");
    if (this.#answer.matches(":focus-within")) this.#status.focus();
    this.#answer.replaceChildren();
    const region = this.#photo && reduced(this.#photo, this.#box, 1024);
    const jpeg = region && (await new Promise((done) => region.toBlob(done, "image/jpeg", 0.88)));
    const body = new FormData();
    body.append("image", jpeg ?? this.#file, "photo");
    const options = `k=8&rerank=true&${this.getAttribute("options") ?? ""}`;
    const route = `query?${options}&public=true&visit=${this.#visit}`;
    const answer = await this.#post(route, { body, signal });
    if (answer) this.#show(answer.results, answer.search_id);
    else if (!signal.aborted) this.#answer.append(this.#button("retry", () => this.#find()));
  }

  #show(results, searchId) {
    const threshold = Number(this.getAttribute("threshold") ?? 0.5);
    const matches = results.filter((result) => result.confidence >= threshold).length;
    const tell = async (item, button) => {
      const body = JSON.stringify({ search_id: searchId, item });
      const headers = { "Content-Type": "application/json" };
      if (!(await this.#post("feedback", { body, headers }))) return;
      for (const each of this.#answer.querySelectorAll("button"))
        each.ariaPressed = each === button;
      this.#status.textContent = this.#say("thanks");
      this.#emit("feedback", { item, searchId });
    };
    const cards = results.map(({ item, thumbnail_url }, index) => {
      const picture = h("img", "picture", { src: this.#url(thumbnail_url), alt: "" });
      const onclick = () => this.#emit("select", { item, position: index + 1, searchId });
      const link = h("a", "link", { onclick }, picture);
      const card = h("li", index < matches ? "card match" : "card", {}, link);
      if (item) this.#describe(link, item);
      if (item && searchId) {
        const right = this.#button("right", () => tell(item.id, right));
        right.ariaLabel = `${right.textContent}: ${item.title || item.id}`;
        card.append(right);
      }
      return card;
    });
    const list = (items) => h("ul", "cards", { role: "list" }, ...items);
    const others = cards.slice(matches);
    if (matches) this.#answer.append(list(cards.slice(0, matches)));
    if (matches && others[0]) this.#answer.append(h("p", "more", {}, this.#say("more")));
    this.#answer.append(list(others));
    const none = this.#button("none", () => tell(null, none));
    if (searchId && cards[0]) this.#answer.append(none);
    this.#status.textContent = this.#say(matches ? "match" : cards[0] ? "alike" : "empty");
    this.#emit("results", { results, matches, searchId });
  }

  #describe(link, { id, title, url, price, currency, in_stock }) {
    const address = url ?? this.getAttribute("link")?.replace("{id}", encodeURIComponent(id));
    if (address) link.href = address;
    if (!/^https?:$/.test(link.protocol)) link.removeAttribute("href");
    link.append(h("span", "title", { dir: "auto" }, title || id));
    if (price !== null) link.append(h("span", "price", {}, this.#price(price, currency)));
    if (in_stock === false) link.append(h("span", "stock", {}, this.#say("unavailable")));
  }

  #price(price, given) {
    const currency = given ?? this.getAttribute("currency");
    const language = this.closest("[lang]")?.lang || undefined;
    try {
      return price.toLocaleString(language, { style: "currency", currency });
    } catch {
      return `${price.toFixed(2)} ${currency ?? ""}`;
    }
  }
}

if (!customElements.get("ticnn-search")) customElements.define("ticnn-search", TicnnSearch);
