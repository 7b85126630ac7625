// The objects that a photo shows: an outline for each unit, the counts, and the chosen one's matches.
import { annotatedPicture, colourOf, middleOf } from "./detect-picture.js";
import { button, count, empty, fill, h, nameLine } from "./dom.js";
import { csvFile, saveFile } from "./files.js";
import { answerHeading, isWeak, matches, percent } from "./matches.js";
import { thumbnail } from "./pictures.js";
import { remembered } from "./place.js";

/** Draws the outlines on `frame`, the query's picture, and gives what stands beside it. */
export function detections(answer, frame, context) {
  const { objects } = answer;
  if (!objects.length) {
    const reason = "The photo shows nothing of the collection that passes these options.";
    return empty("No object found", h("p", answer.warning ?? reason));
  }
  let chosen = remembered("object", () => chosen) ?? 0;
  const chosenMatches = h(".stack", { role: "region", "aria-label": "Matches" });
  const controls = objects.map((object, index) => {
    const row = countRow(object, index + 1, context.signal);
    const drawn = object.units.flatMap((unit, nth) => drawUnit(frame, unit, index + 1, nth));
    for (const element of [row, ...drawn]) {
      element.style.setProperty("--colour", colourOf(index + 1));
      element.addEventListener("click", () => choose(index));
    }
    for (const element of drawn) element.addEventListener("click", () => reveal(row));
    return [row, ...drawn];
  });

  function choose(number) {
    chosen = number;
    controls.forEach((elements, index) => {
      for (const element of elements) {
        element.classList.toggle("chosen", index === chosen);
        if (element.matches("button")) element.ariaPressed = String(index === chosen);
      }
    });
    const { lists } = matches(objects[chosen].results, context);
    fill(chosenMatches, h("h2", `Matches of object ${chosen + 1}`), lists);
  }

  choose(chosen < controls.length ? chosen : 0);
  const units = objects.reduce((sum, object) => sum + object.units.length, 0);
  return [
    answerHeading(`${count(objects.length, "object")}, ${count(units, "unit")}`, answer),
    h(
      ".counts",
      { role: "group", "aria-label": "Counts" },
      controls.map(([row]) => row),
    ),
    exportButtons(objects, frame, context.name ?? "photo"),
    chosenMatches,
  ];
}

/** Scrolls the list of counts to a row, and leaves the page where it is. */
function reveal(row) {
  const list = row.parentElement;
  list.scrollTop = row.offsetTop - (list.clientHeight - row.offsetHeight) / 2;
}

/** An outline to click on, and its number. The first unit's number is a button for the keyboard. */
function drawUnit(frame, unit, number, nth) {
  const layer = frame.querySelector("svg");
  const polygon = layer.appendChild(document.createElementNS(layer.namespaceURI, "polygon"));
  polygon.classList.add("unit");
  polygon.classList.toggle("weak", isWeak(unit));
  polygon.setAttribute("points", unit.outline.join(" "));
  const tip = polygon.appendChild(document.createElementNS(layer.namespaceURI, "title"));
  tip.textContent = `Object ${number}: ${percent(unit.confidence)}`;

  const marker = nth
    ? h("span.number", { "aria-hidden": "true" }, number)
    : h("button.number", { type: "button", "aria-label": `Object ${number}` }, number);
  const { x, y, breadth } = middleOf(unit.outline);
  const [width, height] = frame.size;
  marker.style.left = `${(100 * x) / width}%`;
  marker.style.top = `${(100 * y) / height}%`;
  marker.style.setProperty("--breadth", `${(100 * breadth) / width}cqw`);
  frame.append(marker);
  return [polygon, marker];
}

function countRow({ label, units, results: [best] }, number, signal) {
  const title = best.item?.id === label && best.item.title;
  return h(
    "button",
    { type: "button", title: label },
    h("span.number", number),
    thumbnail(best.id, signal),
    h(
      "span.what",
      title ? h(".title", title) : nameLine(label),
      h("span.soft", percent(best.confidence)),
    ),
    h("b", { "aria-label": count(units.length, "unit") }, `× ${units.length}`),
  );
}

function exportButtons(objects, frame, photo) {
  const stem = photo.replace(/\.[^.]*$/, "");
  const rows = objects.map(({ label, units }) => [photo, label, units.length, units[0].confidence]);
  const table = [["photo", "item", "units", "confidence"], ...rows];
  return h(
    ".row",
    button("Download the counts", () => saveFile(csvFile(table), `${stem}-counts.csv`)),
    button("Download the picture", async () =>
      saveFile(await annotatedPicture(frame, objects), `${stem}-units.jpg`),
    ),
  );
}
