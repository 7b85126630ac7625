// A long list, a page at a time, with its true length.
import { button, digits, fill, h } from "./dom.js";
import { remembered } from "./place.js";

/**
 * `load(offset, size)` gives { total, content }. The element is filled by its `refresh()`.
 * With a `placeName`, the page is the same again after Back.
 */
export function pagedList(size, load, placeName) {
  let offset = (placeName && remembered(placeName, () => offset)) || 0;
  let latest = 0; // of the calls to `refresh`; an earlier one's answer is dropped
  const body = h(".stack");
  const range = h("span.soft");
  const turn = (pages) => async () => {
    const before = offset;
    try {
      await show(Math.max(0, offset + pages * size));
    } catch (error) {
      offset = before;
      throw error;
    }
    if (element.getBoundingClientRect().top < 0) element.scrollIntoView();
  };
  const previous = button("Previous", turn(-1), ".repeats");
  const next = button("Next", turn(1), ".repeats");
  const controls = h(".row.pager", { hidden: true }, previous, range, next);
  const element = h(".stack", body, controls);

  async function show(wanted) {
    const call = ++latest;
    offset = wanted;
    const { total, content } = await load(offset, size);
    if (call !== latest) return;
    if (offset > 0 && offset >= total) return show(size * Math.max(0, Math.ceil(total / size) - 1));
    const last = Math.min(offset + size, total);
    if (content !== body.firstChild) fill(body, content);
    range.textContent = `${digits(offset + 1)} to ${digits(last)} of ${digits(total)}`;
    previous.disabled = offset === 0;
    next.disabled = last === total;
    controls.hidden = total <= size;
  }

  element.refresh = () => show(offset);
  return element;
}
