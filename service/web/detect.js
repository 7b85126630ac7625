// The objects that a photo shows: a numbered outline for each, and the chosen one's matches.
import { count, empty, fill, h, nameLine } from "./dom.js";
import { answerHeading, isWeak, matches, percent } from "./matches.js";
import { thumbnail } from "./pictures.js";
import { remembered } from "./place.js";

/** Draws the outlines on `frame`, the query's picture, and gives what stands beside it. */
export function detections(answer, frame, context) {
  if (!answer.objects.length) {
    const reason = "The photo shows nothing of the collection that passes these options.";
    return empty("No object found", h("p", answer.warning ?? reason));
  }
  let chosen = remembered("object", () => chosen) ?? 0;
  const chosenMatches = h(".stack", { role: "region", "aria-label": "Matches" });
  const controls = answer.objects.map((object, index) => {
    const choice = objectButton(object, index + 1, context.signal);
    const outline = frame.addObject(object.outline, index + 1, () => choose(index));
    outline.polygon.classList.toggle("weak", isWeak(object.results[0]));
    choice.addEventListener("click", () => choose(index));
    return { choice, ...outline };
  });

  function choose(number) {
    chosen = number;
    controls.forEach(({ choice, marker, polygon }, index) => {
      choice.ariaPressed = String(index === chosen);
      marker.ariaPressed = String(index === chosen);
      polygon.classList.toggle("chosen", index === chosen);
    });
    const { lists } = matches(answer.objects[chosen].results, context);
    fill(chosenMatches, h("h2", `Matches of object ${chosen + 1}`), lists);
  }

  choose(chosen < controls.length ? chosen : 0);
  return [
    answerHeading(count(answer.objects.length, "object"), answer),
    h(
      ".objects",
      controls.map(({ choice }) => choice),
    ),
    chosenMatches,
  ];
}

function objectButton({ results: [best] }, number, signal) {
  return h(
    "button",
    { type: "button", title: best.name },
    h("b", number),
    thumbnail(best.id, signal),
    nameLine(best.name.split("/").at(-1)),
    h("span.soft", percent(best.confidence)),
  );
}
