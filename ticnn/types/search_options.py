"""The options of a search, each declared once.

The API's parameters, the command line's flags and Python's keyword arguments are all made from
`parameters`. To add an option, add a field with an `Option` to `SearchOptions`.
"""

import math
import operator
from collections.abc import Iterable
from dataclasses import dataclass, field, fields, replace
from typing import Annotated, Any, Literal, Self, get_args

from ticnn.types.errors import InvalidInput, unknown_choice
from ticnn.types.filters import Filter

Verb = Literal["query", "similar", "detect", "text", "vector"]
EVERY_VERB: tuple[Verb, ...] = get_args(Verb)
BY_COSINE: tuple[Verb, ...] = ("query", "similar", "text", "vector")


@dataclass(frozen=True)
class Option:
    """What users are told of an option, its bounds, and the kinds of search that take it."""

    help: str
    minimum: float | None = None
    maximum: float | None = None
    example: object = None
    verbs: tuple[Verb, ...] = ("query", "similar")


@dataclass(frozen=True, kw_only=True)
class Parameter(Option):
    """An option as users give it: a query parameter, a flag or a keyword argument."""

    name: str
    type: Any
    default: Any


# Together these three make the field `filter`.
FILTER = Parameter(
    "field=a|b, field!=a, or field>=, <=, > or < a number or a date. Repeat it, and all must hold",
    example=["colour=red|blue"],
    verbs=EVERY_VERB,
    name="filter",
    type=list[str],
    default=[],
)
PREFIX = Parameter(
    "Only names that start with this", verbs=EVERY_VERB, name="prefix", type=str, default=""
)
CONTAINS = Parameter(
    "Only names that hold this, in any case",
    verbs=EVERY_VERB,
    name="contains",
    type=str,
    default="",
)
# A box belongs to the query picture, so a search takes it beside its options.
BOX = Parameter(
    "Search for the region x0,y0,x1,y1, in upright pixels",
    example="0,0,90,60",
    name="box",
    type=str | None,
    default=None,
)


@dataclass(frozen=True)
class SearchOptions:
    k: Annotated[int, Option("How many results", minimum=1, verbs=EVERY_VERB)] = 10
    min_score: Annotated[
        float | None,
        Option("Drop the results below this cosine", minimum=-1, maximum=1, verbs=BY_COSINE),
    ] = None
    filter: Filter = field(default_factory=Filter)
    group_by: Annotated[
        str | None, Option("One result for each value of this field", verbs=EVERY_VERB)
    ] = None
    rerank: Annotated[
        bool,
        Option("Weigh all the evidence and give a confidence. Without it, order by one cosine"),
    ] = True
    verified_only: Annotated[bool, Option("Rerank, and drop what is not verified")] = False
    exact: Annotated[
        bool, Option("Bypass an approximate index of descriptors", verbs=BY_COSINE)
    ] = False
    min_confidence: Annotated[
        float | None,
        Option(
            "Rerank, and drop the results below this confidence",
            minimum=0,
            maximum=1,
            verbs=("query", "similar", "detect"),
        ),
    ] = None
    exclude_self: Annotated[
        bool, Option("Leave out the stored image that is the query", verbs=("similar",))
    ] = False
    model: Annotated[
        str | None, Option("Which of the collection's models to search with", verbs=BY_COSINE)
    ] = None
    by_item: Annotated[
        bool,
        Option("Give each item once. Without it, each picture is a result", verbs=BY_COSINE),
    ] = True
    log: Annotated[bool, Option("Record it in the search log, if that is on", verbs=("query",))] = (
        True
    )
    visit: Annotated[
        str | None,
        Option(
            "Any random text. The log counts searches with the same one as one person",
            verbs=("query",),
        ),
    ] = None

    def __post_init__(self) -> None:
        for parameter in _FIELDS:
            value = getattr(self, parameter.name)
            if value is not None or parameter.default is not None:
                object.__setattr__(self, parameter.name, _checked(parameter, value))

    @classmethod
    def of(
        cls,
        *,
        filter: Filter | Iterable[str] | str | None = None,
        prefix: str | None = None,
        contains: str | None = None,
        **values: Any,
    ) -> Self:
        """From the values of `parameters`, other than `box`. None stands for the default."""
        names = [parameter.name for parameter in _FIELDS]
        for name in values:
            if name not in names:
                raise unknown_choice(
                    "search option", name, [*names, FILTER.name, PREFIX.name, CONTAINS.name]
                )
        if not isinstance(filter, Filter):
            filter = Filter.parse([filter] if isinstance(filter, str) else filter or ())
        keep = replace(filter, prefix=prefix or filter.prefix, contains=contains or filter.contains)
        given = {name: value for name, value in values.items() if value is not None}
        return cls(filter=keep, **given)

    @property
    def verifies(self) -> bool:
        return self.rerank or self.verified_only or self.min_confidence is not None


def declared_parameters(options: type[SearchOptions]) -> list[Parameter]:
    """A parameter for each field but `filter`. A field without help text is an error."""
    found = []
    for declared in fields(options):
        if declared.type is Filter:
            continue
        option = getattr(declared.type, "__metadata__", [None])[0]
        if not isinstance(option, Option) or not option.help:
            raise TypeError(f"Annotate the field {declared.name!r} with an Option that has help.")
        kind = get_args(declared.type)[0]
        found.append(
            Parameter(**vars(option), name=declared.name, type=kind, default=declared.default)
        )
    return found


_FIELDS = declared_parameters(SearchOptions)


def parameters(verb: Verb) -> list[Parameter]:
    """What one kind of search takes."""
    return [
        parameter
        for parameter in (*_FIELDS, FILTER, PREFIX, CONTAINS, BOX)
        if verb in parameter.verbs
    ]


def _checked(parameter: Parameter, value: Any) -> object:
    """The value as a plain Python one: FAISS and the databases do not take NumPy's scalars."""
    kind = (get_args(parameter.type) or [parameter.type])[0]
    if kind in (bool, str):
        return kind(value)
    try:
        number = operator.index(value) if kind is int else float(value)
    except (TypeError, ValueError):
        wanted = "a whole number" if kind is int else "a number"
        raise InvalidInput(f"{parameter.name} must be {wanted}, not {value!r}.") from None
    low = -math.inf if parameter.minimum is None else parameter.minimum
    high = math.inf if parameter.maximum is None else parameter.maximum
    if not low <= number <= high:
        bounds = f"at least {low}" if high == math.inf else f"from {low} to {high}"
        raise InvalidInput(f"{parameter.name} must be {bounds}, not {number}.")
    return number
