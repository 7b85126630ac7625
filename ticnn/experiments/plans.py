"""Checking and changing a plan, which is a frozen dataclass of one experiment's settings."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields, replace
from typing import Any, get_origin, get_type_hints

from pydantic import TypeAdapter, ValidationError

from ticnn.types.errors import InvalidInput, unknown_choice


def check_plan(plan: Any, *, may_be_zero: Iterable[str] = (), **choices: Sequence[object]) -> None:
    """Numbers must be positive, and the fields named in `choices` must keep to them.

    The fields in `may_be_zero` may also be 0 or, if they are lists, empty.
    """
    for field in fields(plan):
        name = field.name
        given = getattr(plan, name)
        values = given if isinstance(given, tuple) else (given,)
        if not values and name not in may_be_zero:
            raise InvalidInput(f"The setting {name} needs at least one value.")
        for value in values:
            if name in choices and value not in choices[name]:
                raise unknown_choice(f"choice of {name},", value, choices[name])
            if type(value) not in (int, float) or (value == 0 and name in may_be_zero):
                continue
            if not 0 < value < 1e12:
                raise InvalidInput(f"The setting {name} must be a positive number, not {value}.")


def with_settings(plan: Any, settings: Mapping[str, Any], experiment: str) -> Any:
    """A copy of `plan`. A setting may be text, with spaces between the values of a list."""
    types = get_type_hints(type(plan))
    changes = {}
    for name, value in settings.items():
        if name not in types:
            raise unknown_choice(f"setting of the {experiment} experiment,", name, types)
        is_list = isinstance(value, str) and get_origin(types[name]) is tuple
        try:
            adapter = TypeAdapter(types[name])
            changes[name] = adapter.validate_python(value.split() if is_list else value)
        except ValidationError as error:
            raise InvalidInput(f"{name}={value}: {error.errors()[0]['msg']}.") from error
    return replace(plan, **changes)
