"""A command's search flags, made from the declared options."""

import inspect
from collections.abc import Callable
from typing import Annotated

from typer import Option

from ticnn.types.search_options import Parameter, Verb, parameters

Command = Callable[..., None]


def with_search_flags(verb: Verb) -> Callable[[Command], Command]:
    """Show Typer a flag for each option of `verb`. The command receives them as `**search`."""

    def decorate(command: Command) -> Command:
        argument, *own_flags, _ = inspect.signature(command).parameters.values()
        flags = [_flag(parameter) for parameter in parameters(verb)]
        signature = inspect.Signature([argument, *flags, *own_flags])
        command.__signature__ = signature  # type: ignore[attr-defined]
        return command

    return decorate


def _flag(parameter: Parameter) -> inspect.Parameter:
    """A flag that is not given is None, which leaves the option at its default."""
    spelling = parameter.name.replace("_", "-")
    names = [f"-{spelling}", f"--{spelling}"] if len(spelling) == 1 else [f"--{spelling}"]
    default = f" Default: {parameter.default}." if parameter.default else ""
    if parameter.name == "rerank":
        names = ["--rerank/--no-rerank"]
        default = " Default: TICNN_RERANK, else yes."
    option = Option(*names, help=f"{parameter.help}.{default}", show_default=False)
    return inspect.Parameter(
        parameter.name,
        inspect.Parameter.POSITIONAL_OR_KEYWORD,
        default=None,
        annotation=Annotated[parameter.type | None, option],
    )
