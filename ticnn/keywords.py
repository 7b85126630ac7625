"""Keyword arguments, derived from the declarations of the options."""

import inspect
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from ticnn.arguments import native
from ticnn.types.errors import InvalidInput, unknown_choice
from ticnn.types.job_options import JobOptions
from ticnn.types.job_parameters import JOB_PARAMETERS
from ticnn.types.search_options import Parameter

Method = TypeVar("Method", bound=Callable[..., Any])


def job_options(keywords: dict[str, Any]) -> JobOptions:
    """None stands for an option's default."""
    refuse_unknown(keywords, JOB_PARAMETERS)
    given = {name: native(value) for name, value in keywords.items() if value is not None}
    if isinstance(given.get("metadata"), dict):
        raise InvalidInput("Here metadata is a CSV file's path. For a dict, use update_metadata().")
    if "metadata" in given:
        given["metadata"] = Path(given["metadata"]).expanduser()
    return JobOptions(**given)


def refuse_unknown(names: Iterable[str], parameters: Sequence[Parameter]) -> None:
    valid = [parameter.name for parameter in parameters]
    for name in names:
        if name not in valid:
            raise unknown_choice("option", name, valid)


def lists_options(parameters: Sequence[Parameter]) -> Callable[[Method], Method]:
    """Spell out `**options` in a method's signature and docstring, for `help` and completion."""

    def spell_out(method: Method) -> Method:
        signature = inspect.signature(method)
        *named, _ = signature.parameters.values()
        keywords = [
            inspect.Parameter(each.name, inspect.Parameter.KEYWORD_ONLY, default=each.default)
            for each in parameters
            if each.name not in signature.parameters
        ]
        lines = [f"    {each.name}: {each.help}" for each in parameters]
        method.__doc__ = "\n".join([inspect.getdoc(method) or "", "", "Options:", *lines])
        vars(method)["__signature__"] = signature.replace(parameters=[*named, *keywords])
        return method

    return spell_out
