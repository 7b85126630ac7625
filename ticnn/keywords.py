"""Keyword arguments, derived from the indexer's own declarations of its options."""

import inspect
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any, TypeVar

from model.imaging import Box
from ticnn.arguments import corners, filter_texts, plain
from ticnn.types.errors import InvalidInput, unknown_choice
from ticnn.types.job_options import JobOptions
from ticnn.types.search_options import SearchOptions, Verb, parameters

FOR_SERVERS = ("allowed", "wait_for_copies")  # of a job's options

Method = TypeVar("Method", bound=Callable[..., Any])


def read_options(verb: Verb, **keywords: Any) -> tuple[SearchOptions, Box | None]:
    _refuse_unknown(keywords, [parameter.name for parameter in parameters(verb)])
    box = keywords.pop("box", None)
    keywords["filter"] = filter_texts(keywords.get("filter"))
    return SearchOptions.of(**keywords), None if box is None else Box(*corners(box))


def job_options(keywords: dict[str, Any]) -> JobOptions:
    public = [each.name for each in fields(JobOptions) if each.name not in FOR_SERVERS]
    _refuse_unknown(keywords, public)
    given = {name: plain(value) for name, value in keywords.items() if value is not None}
    if isinstance(given.get("metadata"), dict):
        raise InvalidInput("Here metadata is a CSV file's path. For a dict, use update_metadata().")
    if "metadata" in given:
        given["metadata"] = Path(given["metadata"]).expanduser()
    return JobOptions(**given)


def _refuse_unknown(keywords: dict[str, Any], valid: list[str]) -> None:
    for name in keywords:
        if name not in valid:
            raise unknown_choice("option", name, valid)


def lists_options(verb: Verb) -> Callable[[Method], Method]:
    """Spell out `**options` in a method's signature and docstring, for `help` and completion."""

    def spell_out(method: Method) -> Method:
        signature = inspect.signature(method)
        *named, _ = signature.parameters.values()
        keywords = [
            inspect.Parameter(each.name, inspect.Parameter.KEYWORD_ONLY, default=each.default)
            for each in parameters(verb)
            if each.name not in signature.parameters
        ]
        lines = [f"    {each.name}: {each.help}" for each in parameters(verb)]
        method.__doc__ = "\n".join([inspect.getdoc(method) or "", "", "Options:", *lines])
        vars(method)["__signature__"] = signature.replace(parameters=[*named, *keywords])
        return method

    return spell_out
