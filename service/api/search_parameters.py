"""A search's options, read from the query string and from the form."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Annotated, Any, cast

from fastapi import Depends, Query, Request
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model

from service.api.caller import Calling
from service.disclosure import refuse_position
from ticnn.types.filters import Filter
from ticnn.types.search_options import CONTAINS, FILTER, PREFIX, Parameter, Verb, parameters

Keywords = dict[str, Any]  # for a method of the collection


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


def _fields(verb: Verb) -> dict[str, Any]:
    return {parameter.name: _field(parameter) for parameter in parameters(verb)}


def _given(query: BaseModel, request: Request) -> dict[str, Any]:
    return query.model_dump(include=set(request.query_params))


def _keywords(in_body: dict[str, Any], in_query: dict[str, Any]) -> Keywords:
    """The URL comes first, and filters add up. An empty box counts as none."""
    conditions = in_query.get("filter", []) + in_body.get("filter", [])
    values = in_body | in_query | {"filter": conditions}
    named = [condition.field for condition in Filter.parse(conditions).conditions]
    refuse_position([*named, values.get("group_by")])
    return {name: value for name, value in values.items() if value or name != "box"}


def _reader(verb: Verb) -> Callable[..., Awaitable[Keywords]]:
    """A dependency that takes the parameters of one kind of search."""
    model = create_model(f"{verb.title()}Parameters", **_fields(verb))

    async def read(request: Request, query: BaseModel) -> Keywords:
        return _keywords(await _from_form(request, model), _given(query, request))

    read.__annotations__["query"] = Annotated[model, Query()]
    return read


TextParameters = create_model(
    "TextParameters",
    text=(str, Field(description="What the pictures should show", examples=["a red bicycle"])),
    **_fields("text"),
)
VectorParameters = create_model("VectorParameters", **_fields("vector"))
VectorRequest = create_model(
    "VectorRequest",
    __config__=ConfigDict(extra="forbid"),
    vector=(list[float], Field(description="As many values as the model has dimensions")),
    **_fields("vector"),
)


async def _text(request: Request, query: Annotated[TextParameters, Query()]) -> Keywords:
    return _keywords({}, _given(query, request))


async def _vector(
    request: Request, query: Annotated[VectorParameters, Query()], body: VectorRequest
) -> Keywords:
    in_body = cast(BaseModel, body).model_dump(exclude_unset=True)
    return _keywords(in_body, _given(query, request))


async def _filter(
    caller: Calling,
    conditions: Annotated[
        list[str],
        Query(
            alias="filter", default_factory=list, description=FILTER.help, examples=[FILTER.example]
        ),
    ],
    prefix: Annotated[str, Query(description=PREFIX.help)] = "",
    contains: Annotated[str, Query(description=CONTAINS.help)] = "",
    name: Annotated[str | None, Query(description="Only the image with this full name")] = None,
) -> Keywords:
    given = {"filter": conditions, "prefix": prefix, "contains": contains, "name": name}
    keep = replace(Filter.parse(conditions), without_views=caller.role != "write")
    return _keywords({}, given) | {"filter": keep}


Asked = Annotated[Keywords, Depends(_reader("query"))]
AskedSimilar = Annotated[Keywords, Depends(_reader("similar"))]
AskedDetect = Annotated[Keywords, Depends(_reader("detect"))]
AskedText = Annotated[Keywords, Depends(_text)]
AskedVector = Annotated[Keywords, Depends(_vector)]
Keep = Annotated[Keywords, Depends(_filter)]
