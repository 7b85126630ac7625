"""The table of experiments, and a whole run as one call."""

import json
import logging
from collections.abc import Mapping
from dataclasses import asdict
from importlib import import_module
from pathlib import Path
from typing import Any

from model.files import replacing
from model.optional import ensure_installed, remedy
from ticnn.experiments.figures import draw_chart
from ticnn.experiments.plans import with_settings
from ticnn.experiments.results import Results
from ticnn.experiments.study import Study
from ticnn.types.errors import InvalidInput, unknown_choice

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
    plan = with_settings(module.QUICK if quick else module.FULL, settings, name)
    if not data.is_dir():
        raise InvalidInput(f"{data} is not a folder. Name the data's folder with --data.")
    can_plot = ensure_installed("matplotlib")
    if not can_plot:
        log.warning("There will be no plots: they need matplotlib. %s", remedy("matplotlib"))
    results: Results = module.run(data, study, plan)
    record = {"experiment": name, "plan": asdict(plan), "data": results.facts, **results.tables}
    with replacing(study.out / f"{name}.json") as scratch:
        scratch.write_text(json.dumps(record, indent=2) + "\n")
    if can_plot:
        for chart in results.charts:
            draw_chart(chart, study.out / f"{name}-{chart.name}.png")
    return record
