// A list of { name, reason }, such as the files that failed: its count, its pages and its download.
import { button, digits, h } from "./dom.js";
import { csvFile, saveFile } from "./files.js";
import { pagedList } from "./paging.js";

const PAGE = 100;

/**
 * A folded list. `title` gets the count, which is set through `update(total)`. `fetchAll` gives
 * the whole list, and is asked only while that is unfolded.
 */
export function problemList({ title, fileName, fetchAll, kind = ".error" }) {
  let total = 0;
  let problems = [];

  async function load(offset, size) {
    if (problems.length !== total) problems = await fetchAll();
    const items = problems
      .slice(offset, offset + size)
      .map(({ name, reason }) => h("li", h("b", name), " ", reason));
    const shortfall =
      problems.length < total && h("p.soft", `${digits(problems.length)} are on record so far.`);
    return { total: problems.length, content: [h("ul.failures", items), shortfall] };
  }

  const download = async () => saveFile(csv(await fetchAll()), fileName);
  const summary = h(`summary${kind}`);
  const list = pagedList(PAGE, load);
  const refresh = () => element.open && list.refresh();
  const element = h(
    "details.problems",
    { hidden: true, ontoggle: refresh },
    summary,
    list,
    button("Download the list", download, ".link"),
  );
  element.update = (newTotal) => {
    if (newTotal === total && newTotal === problems.length) return;
    total = newTotal;
    if (!total) problems = [];
    element.hidden = !total;
    summary.textContent = title(total);
    refresh();
  };
  return element;
}

function csv(problems) {
  return csvFile([["name", "reason"], ...problems.map(({ name, reason }) => [name, reason])]);
}
