"""A command's flags, made from the declared options of searches and jobs."""

import inspect
from collections.abc import Callable, Iterable, Sequence
from typing import Annotated

from typer import Option

from ticnn.types.search_options import Parameter

Command = Callable[..., None]

SPELLINGS = {"k": ["-k", "--k"], "image_columns": ["--image-column"]}
METAVARS = {
    "source_name": "NAME",
    "metadata": "CSV",
    "ray": "HOST:PORT|local",
    "image_columns": "COLUMN",
    "key_column": "COLUMN",
    "shop_url": "URL",
    "currency": "CODE",
}


def with_flags(parameters: Iterable[Parameter]) -> Callable[[Command], Command]:
    """Show Typer a flag for each parameter. The command receives them as its `**` argument."""

    def decorate(command: Command) -> Command:
        argument, *own_flags, _ = inspect.signature(command).parameters.values()
        signature = inspect.Signature([argument, *map(_flag, parameters), *own_flags])
        command.__signature__ = signature  # type: ignore[attr-defined]
        return command

    return decorate


def _flag(parameter: Parameter) -> inspect.Parameter:
    """A flag that is not given is None, which leaves the option at its default."""
    spelling = parameter.name.replace("_", "-")
    names = SPELLINGS.get(parameter.name, [f"--{spelling}"])
    if parameter.type == bool | None or parameter.default is True:
        names = [f"--{spelling}/--no-{spelling}"]
    default = "TICNN_RERANK, else yes" if parameter.name == "rerank" else parameter.default
    text = f"{parameter.help}." + (f" Default: {default}." if default else "")
    option = Option(*names, help=text, metavar=METAVARS.get(parameter.name), show_default=False)
    kind = list[str] if parameter.type == Sequence[str] else parameter.type
    return inspect.Parameter(
        parameter.name,
        inspect.Parameter.POSITIONAL_OR_KEYWORD,
        default=None,
        annotation=Annotated[kind | None, option],
    )
