"""A task's options as JSON, from which another replica can start it again."""

from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any

from indexer.evaluation.run import EvaluationOptions
from indexer.tasks.queue import TaskArguments
from ticnn.types.job_options import JobOptions, anywhere


def save_options(options: JobOptions | EvaluationOptions) -> TaskArguments:
    """It says whether roots confine the task, and not which: each replica applies its own."""
    values = {field.name: getattr(options, field.name) for field in fields(options)}
    confined = values.pop("allowed") is not anywhere
    paths = {name: str(path.absolute()) for name, path in values.items() if isinstance(path, Path)}
    plain = {name: value for name, value in values.items() if name not in paths}
    return {"options": plain, "paths": paths, "confined": confined}


def load_options(plan: TaskArguments, find: Callable[[str], Path]) -> dict[str, Any]:
    """The options as the arguments of their class, but for `allowed`."""
    arguments = {**plan["options"], **{name: find(path) for name, path in plan["paths"].items()}}
    if arguments.get("local_features") is False and "rehash" not in arguments:
        arguments["local_features"] = None  # queued in format 1, where false was only the default
    return arguments
