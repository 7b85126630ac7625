// A search's results as cards, and the comparison of one with the query.
import { goTo } from "./address.js";
import { button, count, dialog, h, nameLine } from "./dom.js";
import { itemSummary } from "./item-summary.js";
import { openButton } from "./originals.js";
import { card, fields, framed, fullPicture, withTitle } from "./pictures.js";
import { searchForKind, searchFrom } from "./search-state.js";

// These follow the tables of confidence in docs/evaluation.md. Between the two, a result is nearly
// always right if the thing is in the collection, but a near twin of an absent one gets there too.
const POSSIBLE = 0.5;
const LIKELY = 0.9;
// Words have no confidence. A result is weak if its cosine is well below the best one, or below
// what its model gives to a picture of the thing.
const SHARE_OF_BEST = 0.7;
const LOWEST_COSINE = new Map([["siglip2", 0.09]]);

export const isWeak = ({ confidence }) => confidence != null && confidence < POSSIBLE;
const isLikely = ({ confidence }) => confidence >= LIKELY;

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
 * has one; `kindModel`, if a model can find more of a kind; and `wordsModel`, the name of the
 * model that read the words, if the search was by words.
 */
export function matches(results, context) {
  const { wordsModel } = context;
  const lowest = Math.max(SHARE_OF_BEST * results[0].score, LOWEST_COSINE.get(wordsModel) ?? 0);
  const weak = results.filter(wordsModel ? ({ score }) => score < lowest : isWeak);
  const others = results.filter((result) => !weak.includes(result));
  const grid = (shown) =>
    h(
      "ul.grid",
      shown.map((result) => resultCard(withTitle(result), shown === weak, context)),
    );
  const weakTitle = wordsModel
    ? "Nearest, but probably not what the words describe"
    : "Alike, but probably not the same thing";
  const isUnsure = others[0]?.confidence != null && !others.some(isLikely);
  return {
    title: summary(others),
    lists: [
      isUnsure && h("p.soft", "A near twin of the thing would score as high. Compare to be sure."),
      others.length > 0 && grid(others),
      weak.length > 0 && [h("h2", weakTitle), grid(weak)],
    ],
  };
}

/** Of the results that are not weak. */
function summary(results) {
  if (!results.length) return "No match";
  if (results[0].confidence == null) return count(results.length, "result");
  const likely = results.filter(isLikely).length;
  const [word, number] = likely ? ["likely", likely] : ["possible", results.length];
  return `${number} ${word} ${number === 1 ? "match" : "matches"}`;
}

function badge(result) {
  if (result.confidence == null || isWeak(result)) return null;
  if (!isLikely(result)) return h("span.badge.possible", "Possible");
  return h("span.badge", result.verified ? "✓ Verified" : "Likely");
}

function resultCard(result, isFaded, { drawQuery, signal, kindModel }) {
  const { confidence, score } = result;
  const measure =
    confidence == null
      ? h("span.score", score.toFixed(3))
      : h("span.confidence", h("span.score", percent(confidence)), " confidence");
  const element = card(
    result,
    { action: "Search from", onclick: () => searchFrom(result.id), signal },
    fields(result),
    badge(result),
    h(".row", measure, drawQuery && button("Compare", () => compare(drawQuery, result), ".link")),
    openButton(result, ".link"),
    kindModel &&
      button("More of this kind", () => searchForKind(result.id, kindModel.name), ".link"),
  );
  element.classList.toggle("weak", isFaded);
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
        result.item && h(".row", itemSummary(result.item)),
        nameLine(result.name),
        fields(result),
      ),
    ),
    h(
      ".actions",
      result.item?.id && button("The item", () => goTo("items", { id: result.item.id })),
      button("Search from this", () => searchFrom(result.id)),
      button("Close", () => box.close(), ".primary"),
    ),
  );
}
