// One gesture does one thing.

/**
 * The first click of a double click may finish its work, or close a dialog, before the second
 * arrives. The second would then repeat the work, or hit whatever lay underneath, so it is dropped.
 * A control that is meant to be clicked in quick succession has the class "repeats".
 */
export function ignoreRepeatedGestures() {
  const drop = (event) => {
    event.preventDefault();
    event.stopPropagation();
  };
  const onclick = (event) => {
    if (event.detail > 1 && !event.target.closest(".repeats, input, label, video")) drop(event);
  };
  const onkeydown = (event) => {
    if (event.repeat && event.key === "Enter") drop(event);
  };
  addEventListener("click", onclick, { capture: true });
  addEventListener("keydown", onkeydown, { capture: true });
}
