"""A search option is declared once, and reaches the API, the command line and the manual."""

from dataclasses import dataclass, fields
from typing import Annotated

import numpy as np
import pytest
from typer.main import get_command

from service.api.app import create_app
from service.cli.main import app
from service.settings import Settings
from tests.support.paths import ROOT
from ticnn.types.errors import InvalidInput
from ticnn.types.filters import Filter
from ticnn.types.search_options import (
    EVERY_VERB,
    Option,
    SearchOptions,
    declared_parameters,
    parameters,
)

NAMES = {parameter.name for verb in EVERY_VERB for parameter in parameters(verb)}


def test_every_option_is_offered_and_in_the_manual():
    assert {field.name for field in fields(SearchOptions)} <= NAMES
    manual = (ROOT / "docs/search.md").read_text()
    assert [name for name in sorted(NAMES) if f"`{name}`" not in manual] == []


@pytest.mark.parametrize("annotation", [int, Annotated[int, Option("")]])
def test_an_option_without_help_is_an_error(annotation):
    @dataclass(frozen=True)
    class Extended(SearchOptions):
        depth: annotation = 1

    with pytest.raises(TypeError, match="'depth'"):
        declared_parameters(Extended)


def test_the_routes_and_commands_take_the_declared_options(public):
    paths = create_app(public, Settings()).openapi()["paths"]
    for verb, operation in (
        ("query", paths["/v1/query"]["post"]),
        ("query", paths["/v1/query/batch"]["post"]),
        ("similar", paths["/v1/images/{id}/similar"]["get"]),
        ("detect", paths["/v1/detect"]["post"]),
        ("text", paths["/v1/search"]["get"]),
        ("vector", paths["/v1/query/vector"]["post"]),
    ):
        offered = {each["name"]: each for each in operation["parameters"] if each["in"] == "query"}
        offered.pop("text", None)
        offered.pop("public", None)  # which chooses who is answered, and is no option of a search
        assert list(offered) == [parameter.name for parameter in parameters(verb)]
        assert all(each.help in offered[each.name]["description"] for each in parameters(verb))
    for verb in "query", "detect":
        flags = {flag.name: flag for flag in get_command(app).commands[verb].params}
        assert all(each.help in flags[each.name].help for each in parameters(verb))


def test_options_from_plain_values():
    options = SearchOptions.of(
        k=np.int64(3), rerank=np.True_, filter="a=1", prefix="p/", exact=None
    )
    assert options == SearchOptions(3, filter=Filter.parse(["a=1"], "p/"), rerank=True)
    assert (type(options.k), type(options.rerank)) == (int, bool)


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"minscore": 1}, "'minscore'. Choose from: k, min_score"),
        ({"k": 2.5}, "whole number"),
        ({"k": 0}, "at least 1"),
        ({"min_score": float("nan")}, "from -1 to 1"),
        ({"min_confidence": 90}, "from 0 to 1"),
    ],
)
def test_wrong_options(values, cause):
    with pytest.raises(InvalidInput, match=cause):
        SearchOptions.of(**values)
