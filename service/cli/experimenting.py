"""`ticnn experiment`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from model.errors import InvalidInput
from service.cli import options
from service.cli.output import print_json, print_table, progress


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
    from indexer.execution.progress import Progress
    from ticnn.experiments.run import run_experiment
    from ticnn.experiments.study import Study

    settings: dict[str, Any] = {}
    for change in changes or ():
        setting, equals, value = change.partition("=")
        if not equals:
            raise InvalidInput(f"--set takes NAME=VALUE, such as batch_size=64, not {change!r}.")
        settings[setting.replace("-", "_")] = value
    settings |= {key: n for key, n in {"seeds": seeds, "steps": steps}.items() if n is not None}
    if model and name == "invariance":
        settings["models"] = model
    elif model:
        if len(model) > 1:
            raise InvalidInput("Only the invariance experiment takes more than one --model.")
        settings["model"] = model[0]

    with progress("steps") as report:
        where = options.settings(device=device).device
        study = Study(out, where, lambda label, done, total: report(Progress(label, done, total)))
        record = run_experiment(name, data, study, settings, quick=quick)
    if as_json:
        print_json(record)
        return
    for rows in (table for table in record.values() if isinstance(table, list) and table):
        columns = [c for c in rows[0] if "by_seed" not in c and any(_shown(r[c]) for r in rows)]
        print_table([columns, *([_shown(row[column]) for column in columns] for row in rows)])
        print()
    print(f"Wrote {out / name}.json")


def _shown(value: object) -> str:
    if isinstance(value, tuple):
        return "{:.3f} to {:.3f}".format(*value)
    return {"None": "", "False": "", "True": "yes"}.get(str(value), str(value))
