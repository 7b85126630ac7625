"""`ticnn train`, with a flag for each field of the training recipe."""

from dataclasses import Field, fields
from inspect import Parameter, Signature
from pathlib import Path
from typing import Annotated, Any, get_args

from typer import Argument, Option

from service.cli import options
from service.cli.command import Commands
from service.cli.output import print_json, progress
from ticnn.training import Recipe
from ticnn.training import train as train_model
from ticnn.types.errors import InvalidInput

LAYER = "The random transform layer"
VALIDATED_ON = {"held_out": "things that were held out", "on_training_photos": "training photos"}


def train(**flags: Any) -> None:
    """Train a model on your own pictures. Run the same command again to resume."""
    out = flags["out"]
    recipe = _recipe(flags)
    with progress("steps") as report:
        trained = train_model(
            flags["data"],
            out,
            recipe,
            model=flags["model"],
            device=options.settings(device=flags["device"]).device,
            groups=flags["groups"],
            progress=report,
        )
    if trained is None:  # under torchrun, only the first process has the result
        return
    if flags["as_json"]:
        print_json({"out": out, "fingerprint": trained.fingerprint, "recipe": trained.recipe})
        return
    for key, subject in VALIDATED_ON.items():
        if trained.recipe.get(key):
            _print_scores(subject, trained.recipe[key])
    print(f"Kept the {trained.recipe['kept']} model.")
    print(f"Wrote {out}. Use it with `ticnn index --model {out}` or `ticnn reindex --model {out}`.")


def _print_scores(subject: str, scores: dict[str, Any]) -> None:
    kind = "real pictures" if scores["real"] else "made snapshots"
    print(
        f"Of {scores['queries']} {kind} of {subject}, the right one came first for "
        f"{scores['before']:.1%} before training and {scores['after']:.1%} after."
    )
    if not scores["real"]:
        print("Check it on real snapshots too, with `ticnn evaluate --queries`.")


def _recipe(flags: dict[str, Any]) -> Recipe:
    values = {field.name: flags[field.name] for field in fields(Recipe)}
    transform = values["transform"]
    values["transform"] = "none" if transform.lower() == "none" else transform.upper()
    values["transform_after"] = _stages(values["transform_after"])
    return Recipe(**values)


def _stages(text: str) -> tuple[int, ...]:
    try:
        return tuple(sorted({int(stage) for stage in text.split(",")}))
    except ValueError as error:
        raise InvalidInput(f"--transform-after takes numbers such as 2,3, not {text!r}.") from error


def _parameter(name: str, annotation: object, default: object = Parameter.empty) -> Parameter:
    return Parameter(name, Parameter.POSITIONAL_OR_KEYWORD, default=default, annotation=annotation)


def _recipe_flag(field: Field[Any]) -> Parameter:
    kind, about = get_args(field.type)
    option = Option(help=about.help, rich_help_panel=LAYER if about.of_layer else None)
    if isinstance(field.default, tuple):  # typed with commas
        return _parameter(field.name, Annotated[str, option], ",".join(map(str, field.default)))
    return _parameter(field.name, Annotated[kind, option], field.default)


def _signature() -> Signature:
    data = Argument(help="A folder of photos; class folders for softmax.")
    out = Option(metavar="FILE", help="The checkpoint to write.")
    model = Option(
        metavar="NAME|FILE", help="The model to start from, or tiled for a new tiled CNN."
    )
    groups = Option(
        metavar="folders|FILE.csv",
        help="Learn from real pairs: each subfolder, or each group of a table, shows one thing.",
    )
    parameters = [
        _parameter("data", Annotated[Path, data]),
        _parameter("out", Annotated[Path, out]),
        _parameter("model", Annotated[str, model], "default"),
        *map(_recipe_flag, fields(Recipe)),
        _parameter("groups", Annotated[str | None, groups], None),
        _parameter("device", options.Device, None),
        _parameter("collection", options.Unused, None),
        _parameter("as_json", options.Json, False),
    ]
    return Signature(parameters, return_annotation=None)


# Typer makes a command's flags from its function's signature and annotations.
SIGNATURE = _signature()
train.__signature__ = SIGNATURE  # type: ignore[attr-defined]
train.__annotations__ = {name: each.annotation for name, each in SIGNATURE.parameters.items()}


COMMANDS: Commands = {"train": train}
