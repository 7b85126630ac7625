"""What a read-only key is not told: paths on the server, positions, and removed images."""

import re
from collections.abc import Iterable
from contextvars import ContextVar
from dataclasses import replace
from typing import Any, TypeVar

from ticnn import Evaluation, JobResult, JobState
from ticnn.types.errors import Forbidden
from ticnn.types.serving import TaskState

# The API sets it for each request. Outside a request it is true.
shows_locations = ContextVar("shows_locations", default=True)

POSITION = ("latitude", "longitude")  # among what a file says
POSITION_FIELDS = tuple(f"file.{name}" for name in POSITION)
WITHHELD = "The details are shown only to a read-write key."

# These hold the user's own text or plain numbers, and pass as they are.
_AS_THEY_ARE = ("metadata", "names", "links", "common", "query", "descriptors", "label")
_OF_AN_ITEM = ("id", "title", "url", "fields", "variants")
# The start of an absolute path or a URL, other than one of the API's own routes.
_PATH = re.compile(r"""(?<![^\s'"`(=:])(/(?!v1/|docs\b(?!/))\S|[A-Za-z]:[\\/]|\\\\)|\w://""")

State = TypeVar("State", bound=TaskState)


def require_write_key(what: str) -> None:
    if not shows_locations.get():
        raise Forbidden(f"A read-only key may not {what}. Use a read-write key.")


def refuse_position(fields: Iterable[str | None]) -> None:
    """A few dozen filters on a range would find a position out."""
    if any(field in POSITION_FIELDS for field in fields):
        require_write_key("filter or group by position")


def disclosed(answer: Any) -> Any:
    """JSON as this request's key may see it. Every answer passes here, so no route can forget."""
    return answer if shows_locations.get() else _for_reader(answer)


def disclosed_task(state: State) -> State:
    """For a read-only key, a task's counts and scores without its paths and lists of files."""
    if shows_locations.get():
        return state
    changes: dict[str, Any] = {
        "request": {name: _blank(name, value) for name, value in state.request.items()},
        "progress": state.progress and replace(state.progress, failed=()),
        "error": state.error and WITHHELD,
        "result": _counts(state.result),
    }
    if isinstance(state, JobState):
        changes["partial_result"] = _counts(state.partial_result)
    return replace(state, **changes)


def _for_reader(value: Any) -> Any:
    if isinstance(value, str):
        return WITHHELD if _PATH.search(value) else value
    if isinstance(value, list):
        return list(map(_for_reader, value))
    if isinstance(value, dict):
        return {key: _member(key, value) for key in value}
    return value


def _member(key: str, holder: dict[str, Any]) -> Any:
    value = holder[key]
    if key in _OF_AN_ITEM and "in_stock" in holder:
        return value
    if key == "views" and "in_stock" in holder:  # the ids of shoppers' photos
        return []
    if key == "location":
        return None if "id" in holder else ""  # a source's is always a text
    if key == "file" and isinstance(value, dict):
        return {name: fact for name, fact in value.items() if name not in POSITION}
    if key == "fields" and isinstance(value, list):
        return [field for field in value if not _is_position(field)]
    is_name_of_an_image = key == "name" and "id" in holder
    return value if key in _AS_THEY_ARE or is_name_of_an_image else _for_reader(value)


def _is_position(field: Any) -> bool:
    return isinstance(field, dict) and field.get("name") in POSITION_FIELDS


def _blank(name: str, value: Any) -> Any:
    """Of a task's request. Its texts are paths, but for the name of a protocol."""
    if name == "protocol":
        return "a file" if "." in value else value
    if isinstance(value, list):
        return []
    return None if isinstance(value, str) else value


def _counts(result: JobResult | Evaluation | None) -> JobResult | Evaluation | None:
    if result is None:
        return None
    of_figures = ("edits", "thresholds", "setups")
    changes: dict[str, Any] = {
        name: []
        for name, value in vars(result).items()
        if isinstance(value, list) and name not in of_figures
    }
    if isinstance(result, Evaluation):
        changes["protocol"] = _blank("protocol", result.protocol)
    return replace(result, **changes)
