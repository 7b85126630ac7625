// A picture beside its match, and going through the doubtful pairs by keyboard.
import { fetchBlob } from "./api.js";
import { button, digits, empty, fill, h, nameLine } from "./dom.js";
import { percent } from "./matches.js";
import { fields, picture } from "./pictures.js";

const AT_A_TIME = 1000;
const TAGS = { held: ".good", maybe: ".caution", new: "" };

/** An image may be of another collection, so it is fetched by its own address. */
function figure(image, signal, isLarge) {
  const small = () => fetchBlob(image.thumbnail_url, { signal });
  const preview = image.thumbnail_url.replace(/thumbnail$/, "preview");
  const jpeg = isLarge ? fetchBlob(preview, { signal }).catch(small) : small();
  return h("figure", picture(jpeg), h("figcaption", nameLine(image.name), fields(image)));
}

export function pairPanel(match, signal, actions, isLarge = false) {
  const { image, match_image, status, confidence, decision } = match;
  const notes = [match_image && `confidence ${percent(confidence)}`, decision].filter(Boolean);
  return h(
    isLarge ? ".panel.matched.large" : "li.panel.matched",
    [image, match_image].map((each) => each && figure(each, signal, isLarge)),
    h(
      ".row",
      h(`span.tag${TAGS[status]}`, status),
      h("span.grow.soft", notes.join(" · ")),
      actions,
    ),
  );
}

/** One pair at a time. A key acts at once, and the decisions are sent in their order. */
export function reviewer(fetchMaybes, decide, signal) {
  const stage = h(".stack");
  const position = h("span.grow.soft", { role: "status" });
  const keyed = (label, key, action, kind) => {
    const control = button([label, " ", h("kbd", { "aria-hidden": "true" }, key)], action, kind);
    return Object.assign(control, {
      ariaKeyShortcuts: { "←": "ArrowLeft", "→": "ArrowRight" }[key] ?? key,
    });
  };
  const controls = [
    keyed("Same", "Y", () => judge("confirmed"), ".primary.repeats"),
    keyed("Not the same", "N", () => judge("rejected"), ".repeats"),
    keyed("Back", "←", () => move(-1), ".repeats"),
    keyed("Skip", "→", () => move(1), ".repeats"),
    keyed("Undo", "U", undo, ".repeats"),
  ];
  const element = h(".stack", h(".row.review-keys", controls, position), stage);
  const history = [];
  let latest = { matches: [], total: 0, complete: false };
  let place = 0;
  let drawn;
  let sending = Promise.resolve();
  let unsent = 0;
  let turns = 0; // decisions so far. An answer that was asked for before the last one is stale

  function draw() {
    const { matches, total, complete } = latest;
    place = Math.max(0, Math.min(place, matches.length - 1));
    const match = matches[place];
    const [same, other, back, skip, undoer] = controls;
    same.disabled = !match;
    other.disabled = !match;
    back.disabled = place === 0;
    skip.disabled = place >= matches.length - 1;
    undoer.disabled = history.length === 0;
    position.textContent = match ? `${digits(place + 1)} of ${digits(total)} to review` : "";
    const key = match ? `${match.image.id} ${match.match_image.id}` : complete;
    if (key === drawn) return;
    drawn = key;
    fill(
      stage,
      match ? pairPanel(match, signal, null, true) : complete && empty("Nothing to review"),
    );
  }

  function move(steps) {
    place += steps;
    draw();
  }

  function judge(decision) {
    const [match] = latest.matches.splice(place, 1);
    latest.total -= 1;
    history.push({ match, place });
    send(match, decision);
  }

  function undo() {
    const last = history.pop();
    place = last.place;
    latest.matches.splice(place, 0, last.match);
    latest.total += 1;
    send(last.match, null);
  }

  async function send(match, decision) {
    draw();
    unsent += 1;
    turns += 1;
    const sent = sending.then(() => decide(match, decision));
    sending = sent.catch(() => {});
    try {
      await sent;
    } finally {
      unsent -= 1;
      if (!unsent) await element.refresh(); // which brings back a pair whose decision failed
    }
  }

  element.refresh = async () => {
    const asked = unsent ? null : turns;
    const found = await fetchMaybes(0, AT_A_TIME);
    if (asked !== turns) return;
    const current = latest.matches[place]?.image.id;
    latest = found;
    const index = found.matches.findIndex(({ image }) => image.id === current);
    if (index >= 0) place = index;
    draw();
  };

  function onKey(event) {
    const isTyping = event.target.closest("input, select, textarea, dialog");
    if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
    const key = event.key.toLowerCase();
    const control = controls.find((each) => each.ariaKeyShortcuts.toLowerCase() === key);
    if (!control || (event.repeat && !key.startsWith("arrow"))) return;
    event.preventDefault();
    control.click();
  }
  addEventListener("keydown", onKey, { signal });
  draw();
  return element;
}
