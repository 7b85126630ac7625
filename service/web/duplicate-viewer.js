// Two members of a group side by side. At full size, both scroll to the same place.
import { ifWritable } from "./access.js";
import { fetchBlob } from "./api.js";
import { facts } from "./details.js";
import { button, dialog, fill, h, nameLine } from "./dom.js";
import { picture } from "./pictures.js";

// Browsers show these as the server reads them, and an animation moves.
const SHOWN_AS_THEY_ARE = ["image/jpeg", "image/gif"];

/** The keeper on the left, and `start` on the right. `choose` makes a member the keeper. */
export function sideBySide(members, start, choose) {
  const [keeper, ...others] = members;
  let place = Math.max(0, others.indexOf(start));
  const left = pane(keeper, "The keeper");
  const panes = h(".side-by-side");
  const position = h("span.soft");

  function draw() {
    const member = others[place];
    const keepIt = async () => {
      await choose(member);
      box.close();
    };
    const right = pane(
      member,
      member.reason || member.drawbacks.join(", "),
      ifWritable(button("Keep this one", keepIt)),
    );
    if (panes.lastChild) panes.lastChild.replaceWith(right);
    else fill(panes, left, right);
    position.textContent = `${place + 1} of ${others.length}`;
    right.querySelector("img").addEventListener("load", () => scrollAlike(left.view, right.view));
  }

  const step = (by) => () => {
    place = (place + by + others.length) % others.length;
    draw();
  };
  const zoom = button("Full size", () => {
    const isFull = panes.classList.toggle("full");
    zoom.textContent = isFull ? "Fit" : "Full size";
    const { view } = left;
    view.scrollTo(
      (view.scrollWidth - view.clientWidth) / 2,
      (view.scrollHeight - view.clientHeight) / 2,
    );
    scrollAlike(view, panes.lastChild.view);
  });

  // Only the pane that the user is in leads, or each would follow the other's rounding.
  let leader = null;
  for (const event of ["pointerover", "focusin"]) {
    panes.addEventListener(event, ({ target }) => {
      leader = target.closest(".view") ?? leader;
    });
  }
  const follow = ({ target }) => {
    if (target !== leader) return;
    for (const { view } of panes.children) if (view !== target) scrollAlike(target, view);
  };
  panes.addEventListener("scroll", follow, { capture: true });

  draw();
  const box = dialog(
    "Compare copies",
    ".wide.widest",
    panes,
    h(
      ".row",
      zoom,
      others.length > 1 && [
        button("Previous", step(-1), ".repeats"),
        position,
        button("Next", step(1), ".repeats"),
      ],
      h("span.grow"),
      button("Close", () => box.close(), ".primary"),
    ),
  );
}

function pane(member, remark, action) {
  const route = SHOWN_AS_THEY_ARE.includes(member.media_type) ? "file" : "rendering";
  const note = h(".note.warning", { hidden: true });
  const fetchThumbnail = () => {
    note.textContent = "The original is out of reach, so this is its thumbnail.";
    note.hidden = false;
    return fetchBlob(`/v1/images/${member.id}/thumbnail`);
  };
  const original = fetchBlob(`/v1/images/${member.id}/${route}`);
  const image = picture(original.catch(fetchThumbnail), member.name);
  const view = h(".view", { tabindex: 0 }, image);
  const caption = h(
    "figcaption.row",
    h(
      ".grow",
      nameLine(member.name),
      h(".soft", [facts(member), remark].filter(Boolean).join(" · ")),
      note,
    ),
    action,
  );
  return Object.assign(h("figure", view, caption), { view });
}

/** Puts the same share of the picture in the middle of `to`. */
function scrollAlike(from, to) {
  const across = (from.scrollLeft + from.clientWidth / 2) / from.scrollWidth;
  const down = (from.scrollTop + from.clientHeight / 2) / from.scrollHeight;
  to.scrollTo(
    across * to.scrollWidth - to.clientWidth / 2,
    down * to.scrollHeight - to.clientHeight / 2,
  );
}
