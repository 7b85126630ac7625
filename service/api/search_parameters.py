"""A search's options, read from the query string and from the form."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, Query, Request
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field, ValidationError, create_model

from indexer.metadata.filters import Filter
from indexer.search.options import FILTER, PREFIX, Parameter, SearchOptions, Verb, parameters
from model.imaging import Box
from service.api.context import Shared


@dataclass(frozen=True)
class Search:
    options: SearchOptions
    box: Box | None


def _field(parameter: Parameter) -> tuple[Any, Any]:
    kind = parameter.type
    default = parameter.default
    description = parameter.help
    if parameter.name == "rerank":
        kind = bool | None
        default = None
        description += ". By default, as the server's TICNN_RERANK says"
    return kind, Field(
        default,
        description=description,
        ge=parameter.minimum,
        le=parameter.maximum,
        examples=None if parameter.example is None else [parameter.example],
    )


async def _from_form(request: Request, model: type[BaseModel]) -> dict[str, Any]:
    """The options that were sent as form fields. An empty field counts as not sent."""
    if request.method != "POST":
        return {}
    form = await request.form()
    sent: dict[str, Any] = {name: form[name] for name in model.model_fields if form.get(name)}
    sent["filter"] = [text for text in form.getlist("filter") if text]
    try:
        return model.model_validate(sent).model_dump(exclude_unset=True)
    except ValidationError as error:
        errors = [{**each, "loc": ("body", *each["loc"])} for each in error.errors()]
        raise RequestValidationError(errors) from None


def _reader(verb: Verb) -> Callable[..., Awaitable[Search]]:
    """A dependency that takes the parameters of one kind of search."""
    declared: dict[str, Any] = {parameter.name: _field(parameter) for parameter in parameters(verb)}
    model = create_model(f"{verb.title()}Parameters", **declared)

    async def read(context: Shared, request: Request, query: BaseModel) -> Search:
        in_query = query.model_dump(include=set(request.query_params))
        in_form = await _from_form(request, model)
        values = in_form | in_query
        values["filter"] = in_query.get("filter", []) + in_form.get("filter", [])
        values.setdefault("rerank", context.settings.rerank)
        box = values.pop("box", None)
        return Search(SearchOptions.of(**values), Box.parse(box) if box else None)

    read.__annotations__["query"] = Annotated[model, Query()]
    return read


async def _filter(
    conditions: Annotated[
        list[str],
        Query(
            alias="filter", default_factory=list, description=FILTER.help, examples=[FILTER.example]
        ),
    ],
    prefix: Annotated[str, Query(description=PREFIX.help)] = "",
) -> Filter:
    return Filter.parse(conditions, prefix)


Asked = Annotated[Search, Depends(_reader("query"))]
AskedSimilar = Annotated[Search, Depends(_reader("similar"))]
AskedDetect = Annotated[Search, Depends(_reader("detect"))]
Keep = Annotated[Filter, Depends(_filter)]
