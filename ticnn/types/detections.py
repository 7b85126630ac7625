"""What a detection gives."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated

from pydantic import AfterValidator, GetPydanticSchema

from ticnn.types import notebook
from ticnn.types.images import Pictured
from ticnn.types.results import Outline, Result, Results

_AS_A_LIST = GetPydanticSchema(lambda _, schema_of: schema_of(list[Result]))


@dataclass(frozen=True)
class Unit:
    """One pack, print or copy of an object in the photo."""

    __pydantic_config__ = Pictured.__pydantic_config__

    outline: Outline
    """Its corners, in the photo's upright pixels."""
    confidence: float
    """From 0 to 1, that it is that object."""


@dataclass(frozen=True)
class Detection:
    """One object of the collection that a photo shows, once or several times."""

    __pydantic_config__ = Pictured.__pydantic_config__

    outline: Outline
    """That of its surest unit."""
    results: Annotated[Results, _AS_A_LIST, AfterValidator(lambda listed: Results(listed))]
    """The images that show it, best first."""
    units: list[Unit]
    """Each time that the photo shows it, the surest first."""
    label: str
    """What is counted: the value of `group_by`, or else its item's id, or else its image's name."""

    def _repr_html_(self) -> str:
        corners = ", ".join(f"({x:.0f}, {y:.0f})" for x, y in self.outline)
        title = f"{len(self.units)} of {self.label}. Outline {corners}"
        return notebook.titled(title, self.results._repr_html_())


class Detections(list[Detection]):
    """A list of detected objects, the surest first, which shows as thumbnails in a notebook."""

    def __init__(self, objects: Iterable[Detection] = (), warning: str | None = None) -> None:
        super().__init__(objects)
        self.warning = warning
        """The text of the `TicnnWarning` that the search gave, if it gave one."""

    def _repr_html_(self) -> str:
        return notebook.gallery(self, "No objects")
