"""The base of the results that are both Python objects and the API's JSON."""

from collections.abc import ItemsView, Iterator, KeysView, ValuesView
from dataclasses import fields
from typing import Any, ClassVar


class Keyed:
    """A dataclass whose fields can also be read as a dict's, so that `dict(result)` works."""

    # The text below a field becomes its description in the API's schema.
    __pydantic_config__: ClassVar[Any] = {"use_attribute_docstrings": True}

    def __getitem__(self, name: str) -> Any:
        return self._by_name()[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._by_name())

    def get(self, name: str, default: Any = None) -> Any:
        return self._by_name().get(name, default)

    def keys(self) -> KeysView[str]:
        return self._by_name().keys()

    def values(self) -> ValuesView[Any]:
        return self._by_name().values()

    def items(self) -> ItemsView[str, Any]:
        return self._by_name().items()

    def _by_name(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)}  # type: ignore[arg-type]
