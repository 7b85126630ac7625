"""The table of experiments, and a whole run as one call."""

import json
import logging
from collections.abc import Mapping
from dataclasses import asdict, replace
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, get_origin, get_type_hints

from pydantic import TypeAdapter, ValidationError

from model.errors import InvalidInput, unknown_choice
from model.files import replacing
from ticnn.experiments.figures import draw_chart
from ticnn.experiments.results import Results
from ticnn.experiments.study import Study

log = logging.getLogger(__name__)

EXPERIMENTS = {
    "mnist": "ticnn.experiments.mnist",
    "classify": "ticnn.experiments.classify",
    "invariance": "ticnn.experiments.invariance",
    "retrieval": "ticnn.experiments.retrieval",
    "tiled": "ticnn.experiments.tiled",
}


def run_experiment(
    name: str, data: Path, study: Study, settings: Mapping[str, Any], *, quick: bool = False
) -> dict[str, Any]:
    """Write `NAME.json` and the plots to the study's folder, and return what that file holds."""
    if name not in EXPERIMENTS:
        raise unknown_choice("experiment", name, EXPERIMENTS)
    module = import_module(EXPERIMENTS[name])
    plan = _changed(module.QUICK if quick else module.Plan(), settings, name)
    if not data.is_dir():
        raise InvalidInput(f"{data} is not a folder. Name the data's folder with --data.")
    if not (can_plot := find_spec("matplotlib")):
        log.warning('There will be no plots: they need `pip install ".[experiments]"`.')
    results: Results = module.run(data, study, plan)
    record = {"experiment": name, "plan": asdict(plan), "data": results.facts, **results.tables}
    with replacing(study.out / f"{name}.json") as scratch:
        scratch.write_text(json.dumps(record, indent=2) + "\n")
    for chart in results.charts if can_plot else ():
        draw_chart(chart, study.out / f"{name}-{chart.name}.png")
    return record


def _changed(plan: Any, settings: Mapping[str, Any], experiment: str) -> Any:
    """A setting may be text, with spaces between the values of a list."""
    types, changes = get_type_hints(type(plan)), {}
    for name, value in settings.items():
        if name not in types:
            raise unknown_choice(f"setting of the {experiment} experiment,", name, types)
        listed = isinstance(value, str) and get_origin(types[name]) is tuple
        try:
            changes[name] = TypeAdapter(types[name]).validate_python(
                value.split() if listed else value
            )
        except ValidationError as error:
            raise InvalidInput(f"{name}={value}: {error.errors()[0]['msg']}.") from error
    return replace(plan, **changes)
