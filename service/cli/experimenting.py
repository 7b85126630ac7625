"""`ticnn experiment`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from service.cli import options
from service.cli.command import Commands
from service.cli.output import print_json, print_table, progress
from ticnn.training import require_torch
from ticnn.types.errors import InvalidInput


def experiment(
    name: Annotated[str, Argument(help="mnist, classify, invariance, retrieval or tiled.")],
    data: Annotated[Path, Option(metavar="DIR", help="The data set; see docs/experiments.md.")],
    out: Annotated[Path, Option(metavar="DIR", help="For the JSON, the plots and saved work.")],
    quick: Annotated[
        bool, Option("--quick", help="Five minutes on two cores, in place of the paper's schedule.")
    ] = False,
    model: Annotated[
        list[str] | None,
        Option(metavar="NAME|FILE", help="The CNN to start from; for invariance, each to compare."),
    ] = None,
    seeds: Annotated[int | None, Option(help="How many runs to average.")] = None,
    steps: Annotated[int | None, Option(help="Of training, for each network.")] = None,
    changes: Annotated[
        list[str] | None,
        Option("--set", metavar="NAME=VALUE", help="Any other setting. Spaces divide a list."),
    ] = None,
    device: options.Device = None,
    collection: options.Unused = None,
    as_json: options.Json = False,
) -> None:
    """Rerun a table of the two papers. Run the same command again to resume."""
    require_torch()
    from ticnn.experiments.run import run_experiment
    from ticnn.experiments.study import Study
    from ticnn.types.progress import Progress

    settings = _parsed(changes or []) | _model_setting(name, model or [])
    if seeds is not None:
        settings["seeds"] = seeds
    if steps is not None:
        settings["steps"] = steps

    with progress("steps") as report:
        device_name = options.settings(device=device).device
        study = Study(
            out, device_name, lambda label, done, total: report(Progress(label, done, total))
        )
        record = run_experiment(name, data, study, settings, quick=quick)
    if as_json:
        print_json(record)
        return
    for table in record.values():
        if isinstance(table, list) and table:
            _print_rows(table)
    print(f"Wrote {out / name}.json")


def _parsed(changes: list[str]) -> dict[str, Any]:
    settings = {}
    for change in changes:
        setting, equals, value = change.partition("=")
        if not equals:
            raise InvalidInput(f"--set takes NAME=VALUE, such as batch_size=64, not {change!r}.")
        settings[setting.replace("-", "_")] = value
    return settings


def _model_setting(experiment: str, models: list[str]) -> dict[str, Any]:
    if not models:
        return {}
    if experiment == "invariance":
        return {"models": models}
    if len(models) > 1:
        raise InvalidInput("Only the invariance experiment takes more than one --model.")
    return {"model": models[0]}


def _print_rows(rows: list[dict[str, Any]]) -> None:
    """Without the single seeds' values, and without empty columns."""
    columns = [
        column
        for column in rows[0]
        if "by_seed" not in column and any(_shown(row[column]) for row in rows)
    ]
    cells = [[_shown(row[column]) for column in columns] for row in rows]
    print_table([columns, *cells])
    print()


def _shown(value: object) -> str:
    if value is None or value is False:
        return ""
    if value is True:
        return "yes"
    if isinstance(value, tuple):  # an interval
        return "{:.3f} to {:.3f}".format(*value)
    return str(value)


COMMANDS: Commands = {"experiment": experiment}
