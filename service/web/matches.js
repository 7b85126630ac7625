// A search's results as cards, and the comparison of one with the query.
import { button, count, dialog, h, nameLine } from "./dom.js";
import { openButton } from "./originals.js";
import { card, fields, framed, fullPicture } from "./pictures.js";
import { searchForKind, searchFrom } from "./search-state.js";

const POSSIBLE = 0.5; // below this confidence, a result is more often wrong than right
const LIKELY = 0.8;

export const isWeak = ({ confidence }) => confidence != null && confidence < POSSIBLE;

/** Rounded down, so that a result never shows more than the minimum that would drop it. */
export const percent = (confidence) => `${Math.floor(100 * confidence + 1e-9)}%`;

export function answerHeading(title, { took_ms, warning }) {
  return [
    h(".row", h("h1.grow", title), h("span.soft", `${Math.round(took_ms)} ms`)),
    warning && h("p.note.warning", warning),
  ];
}

/**
 * `context` holds an abort `signal`; `drawQuery(outline)`, which gives the query's picture, if it
 * has one; and `kindModel`, if a model can find more of a kind.
 */
export function matches(results, context) {
  const weak = results.filter(isWeak);
  const others = results.filter((result) => !isWeak(result));
  const grid = (shown) =>
    h(
      "ul.grid",
      shown.map((result) => resultCard(result, context)),
    );
  return {
    title: summary(results),
    lists: [
      others.length > 0 && grid(others),
      weak.length > 0 && [h("h2", "Alike, but probably not the same thing"), grid(weak)],
    ],
  };
}

function summary(results) {
  if (results[0].confidence == null) return count(results.length, "result");
  const named = (word, least) => {
    const number = results.filter(({ confidence }) => confidence >= least).length;
    return number > 0 && `${number} ${word} ${number === 1 ? "match" : "matches"}`;
  };
  return named("likely", LIKELY) || named("possible", POSSIBLE) || "No match";
}

function resultCard(result, { drawQuery, signal, kindModel }) {
  const { confidence, score } = result;
  const measure =
    confidence == null
      ? h("span.score", score.toFixed(3))
      : h("span.confidence", h("span.score", percent(confidence)), " confidence");
  const element = card(
    result,
    { action: "Search from", onclick: () => searchFrom(result.id), signal },
    fields(result),
    result.verified && !isWeak(result) && h("span.badge", "✓ Verified"),
    h(".row", measure, drawQuery && button("Compare", () => compare(drawQuery, result), ".link")),
    openButton(result, ".link"),
    kindModel &&
      button("More of this kind", () => searchForKind(result.id, kindModel.name), ".link"),
  );
  element.classList.toggle("weak", isWeak(result));
  return element;
}

/** Most solid and plain objects have too few points to match, and are known by their looks. */
function verdict({ verified, inliers }) {
  if (verified) return `Verified: ${inliers} points agree`;
  return verified === false ? "Judged by its looks" : "Not checked";
}

function compare(drawQuery, result) {
  const side = (frame, ...caption) =>
    h("figure", h(".stage", frame), h("figcaption.soft", caption));
  const facts = [
    result.confidence != null && `Confidence ${percent(result.confidence)}`,
    `Score ${result.score.toFixed(3)}`,
    verdict(result),
  ];
  const box = dialog(
    "Comparison",
    ".wide.comparison",
    h("h2", facts.filter(Boolean).join(" · ")),
    h(
      ".columns",
      side(drawQuery(result.query_outline), "The query"),
      side(
        framed(fullPicture(result), result.outline, result),
        nameLine(result.name),
        fields(result),
      ),
    ),
    h(
      ".actions",
      button("Search from this", () => searchFrom(result.id)),
      button("Close", () => box.close(), ".primary"),
    ),
  );
}
