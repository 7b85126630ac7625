"""`ticnn train`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from model.errors import InvalidInput
from model.training.recipe import Recipe
from service.cli import options
from service.cli.output import print_json, progress

LAYER = "The random transform layer"


def train(
    data: Annotated[Path, Argument(help="A folder of photos; class folders for softmax.")],
    out: Annotated[Path, Option(metavar="FILE", help="The checkpoint to write.")],
    model: Annotated[
        str,
        Option(metavar="NAME|FILE", help="The model to start from, or tiled for a new tiled CNN."),
    ] = "default",
    objective: Annotated[str, Option(metavar="contrastive|softmax|tica")] = Recipe.objective,
    steps: int = Recipe.steps,
    batch_size: Annotated[
        int, Option(help="Photos a step, over all processes.")
    ] = Recipe.batch_size,
    learning_rate: Annotated[
        float, Option(help="The peak, relative to the weights' size.")
    ] = Recipe.learning_rate,
    temperature: Annotated[float, Option(help="Of the contrastive loss.")] = Recipe.temperature,
    view_size: Annotated[int, Option(help="Of the training views, in pixels.")] = Recipe.view_size,
    input_size: Annotated[
        int | None, Option(help="Of the finished model. Default: unchanged.")
    ] = None,
    frozen_stages: Annotated[
        int, Option(help="Leave this many first stages.")
    ] = Recipe.frozen_stages,
    surface_share: Annotated[
        float, Option(help="The share of photos laid on a common background.")
    ] = Recipe.surface_share,
    blend: Annotated[
        float, Option(help="Below 1, keep some of the starting weights.")
    ] = Recipe.blend,
    transform: Annotated[
        str, Option(help="R, T, S, RTS or none.", rich_help_panel=LAYER)
    ] = Recipe.transform,
    transform_after: Annotated[
        str, Option(metavar="STAGES", help="Such as 1,2,5; 0 is the input.", rich_help_panel=LAYER)
    ] = ",".join(map(str, Recipe.transform_after)),
    rotation_std: Annotated[
        float, Option(help="In degrees.", rich_help_panel=LAYER)
    ] = Recipe.rotation_std,
    scale_std: Annotated[float, Option(rich_help_panel=LAYER)] = Recipe.scale_std,
    shift_std: Annotated[float, Option(rich_help_panel=LAYER)] = Recipe.shift_std,
    transform_share: Annotated[
        float, Option(help="The share of views that it warps.", rich_help_panel=LAYER)
    ] = Recipe.transform_share,
    transform_fade: Annotated[
        float, Option(help="Fade it out over this last part of the run.", rich_help_panel=LAYER)
    ] = Recipe.transform_fade,
    seed: int = Recipe.seed,
    device: options.Device = None,
    collection: options.Unused = None,
    as_json: options.Json = False,
) -> None:
    """Train a model on your own pictures. Run the same command again to resume."""
    from indexer.execution.progress import Progress
    from model.training import loop

    try:
        stages = tuple(sorted({int(stage) for stage in transform_after.split(",")}))
    except ValueError as error:
        raise InvalidInput(
            f"--transform-after takes numbers such as 2,3, not {transform_after!r}."
        ) from error
    recipe = Recipe(
        objective=objective,
        steps=steps,
        batch_size=batch_size,
        learning_rate=learning_rate,
        temperature=temperature,
        view_size=view_size,
        input_size=input_size,
        frozen_stages=frozen_stages,
        transform="none" if transform.lower() == "none" else transform.upper(),
        transform_after=stages,
        rotation_std=rotation_std,
        scale_std=scale_std,
        shift_std=shift_std,
        transform_share=transform_share,
        transform_fade=transform_fade,
        surface_share=surface_share,
        blend=blend,
        seed=seed,
    )
    with progress("steps") as report:
        trained = loop.train(
            data,
            out,
            recipe,
            model=model,
            device=options.settings(device=device).device,
            on_step=lambda s: report(
                Progress("training", s.number, s.total, note=f"loss {s.loss:.3f}")
            ),
        )
    if trained and as_json:
        print_json({"out": out, "fingerprint": trained.fingerprint, "recipe": trained.recipe})
    elif trained:
        print(
            f"Wrote {out}. "
            f"Use it with `ticnn index --model {out}` or `ticnn reindex --model {out}`."
        )
