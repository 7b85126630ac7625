import { api } from "./api.js";
import { details, facts } from "./details.js";
import { count, empty, fill, form, h } from "./dom.js";
import { card } from "./pictures.js";

const PAGE = 20;
const SHOWN = 24; // of one group

export async function duplicatesView(show, state, signal) {
  const [title, body] = [h("h1.grow", "Duplicates"), h(".stack", h("p.soft", "Comparing…"))];
  const threshold = h("input", {
    name: "min_score",
    type: "number",
    min: 0.5,
    max: 1,
    step: "any",
    required: true,
  });
  const address = (changes) =>
    `#duplicates?${new URLSearchParams({ ...Object.fromEntries(state), ...changes })}`;
  show(
    h(
      ".stack",
      h(
        ".row.end",
        title,
        form(
          (values) => (location.hash = address({ ...values, offset: 0 })),
          ".row.end",
          h("label", "Lowest score of a near-copy", threshold),
          h("button", "Apply"),
        ),
      ),
      body,
    ),
  );
  const offset = Number(state.get("offset"));

  async function load() {
    for (let found; !found?.complete; ) {
      found = await api("/v1/duplicates", { params: [...state, ["limit", PAGE]], signal });
      threshold.value ||= found.min_score;
      title.textContent = found.total
        ? `${count(found.total, "group")} of duplicates`
        : "Duplicates";
      fill(
        body,
        !found.complete &&
          h(
            ".panel",
            h("progress", { max: found.images, value: found.checked }),
            h(
              "p.soft",
              `Compared ${found.checked.toLocaleString("en")} of ${count(found.images, "image")}.`,
            ),
          ),
        found.complete &&
          !found.total &&
          empty(
            "No duplicates",
            h(
              "p",
              `None of the ${count(found.images, "image")} is a copy of another at this score.`,
            ),
          ),
        h(".groups", found.groups.map(group)),
        h(
          ".row",
          offset > 0 &&
            h("a", { href: address({ offset: Math.max(0, offset - PAGE) }) }, "← Previous"),
          offset + PAGE < found.total &&
            h("a", { href: address({ offset: offset + PAGE }) }, "Next →"),
        ),
      );
    }
  }

  function group({ kind, score, images }) {
    return h(
      "section.panel.stack",
      h(
        "h2",
        kind === "identical"
          ? `${images.length} identical files`
          : `${images.length} near-copies · score ${score.toFixed(3)}`,
      ),
      h(
        "ul.grid",
        images
          .slice(0, SHOWN)
          .map((image) =>
            card(
              image,
              { action: "Open", onclick: () => details(image, load), signal },
              h(".fields", facts(image)),
            ),
          ),
      ),
      images.length > SHOWN && h("p.soft", `The first ${SHOWN} are shown.`),
    );
  }

  await load();
}
