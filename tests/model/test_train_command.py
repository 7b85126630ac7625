import inspect
import re
from dataclasses import fields

import pytest
import typer
from typer.testing import CliRunner

from model.training.recipe import Recipe
from service.cli.training import train
from tests.support.paths import ROOT


@pytest.fixture
def recipes(monkeypatch):
    """Those that training was asked for."""
    asked = []
    monkeypatch.setattr("model.training.loop.train", lambda *args, **_: asked.append(args[2]))
    return asked


def test_each_field_of_the_recipe_is_a_documented_flag():
    manual = (ROOT / "docs" / "training.md").read_text()
    names = {field.name for field in fields(Recipe)}
    assert names <= set(inspect.signature(train).parameters)
    assert names <= {flag.replace("-", "_") for flag in re.findall(r"`--([a-z-]+)`", manual)}


def test_flags_reach_the_recipe(recipes):
    app = typer.Typer()
    app.command()(train)
    flags = "--input-size 96 --transform rt --transform-after 2,1 --blend 0.5 --objective softmax"
    for given in "", flags:
        assert CliRunner().invoke(app, f"photos --out out {given}").exit_code == 0
    assert recipes == [
        Recipe(),
        Recipe("softmax", input_size=96, transform="RT", transform_after=(1, 2), blend=0.5),
    ]
    wrong = CliRunner().invoke(app, "photos --out out --transform-after last")
    assert "such as 2,3" in str(wrong.exception)
