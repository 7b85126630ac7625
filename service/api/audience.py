"""Whom a search answers: the owner, or the public, which is all that a search key gets."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Annotated, Any

from fastapi import Depends, Query, Request
from pydantic import TypeAdapter, ValidationError

from service.api.caller import Calling
from service.api.context import Opened
from ticnn import Collection, Results
from ticnn.collection.public import PublicView
from ticnn.types.descriptors import DescriptorPage
from ticnn.types.errors import Forbidden

MOST_RESULTS = 50  # a rerank verifies each one
MOST_FILTERS = 10
_ID = TypeAdapter(int)  # as a route reads it, to which 7, 07 and 7.0 are the same


@dataclass(frozen=True)
class Public:
    """The searches of `PublicView`, at a bounded cost, with pictures that need no key."""

    collection: Collection
    prefix: str  # of its routes

    def search(self, query: bytes, **options: Any) -> Results:
        return self._with_pictures(self._view.search(query, **_bounded(options)))

    def search_text(self, text: str, **options: Any) -> Results:
        return self._with_pictures(self._view.search_text(text, **_bounded(options)))

    @property
    def _view(self) -> PublicView:
        return self.collection.public()

    def _with_pictures(self, results: Results) -> Results:
        tokens = self.collection.picture_tokens(results)
        results[:] = [
            replace(result, thumbnail_url=f"{self.prefix}/pictures/{tokens[result.id]}")
            for result in results
            if result.id in tokens  # else it has just been deleted
        ]
        return results


def _bounded(options: dict[str, Any]) -> dict[str, Any]:
    if len(options["filter"]) > MOST_FILTERS:
        raise Forbidden(f"A public search takes at most {MOST_FILTERS} filters.")
    return options | {"k": MOST_RESULTS} if options.get("k", 0) > MOST_RESULTS else options


async def _searched(
    collection: Opened,
    caller: Calling,
    public: Annotated[bool, Query(description="Answer as to a search key")] = False,
) -> Collection | Public:
    return Public(collection, caller.prefix) if public or caller.role == "search" else collection


Searched = Annotated[Collection | Public, Depends(_searched)]


def hide_views(collection: Opened, caller: Calling, request: Request) -> None:
    """For a route about an `id` or an `image`: a shopper's photo is for write keys only."""
    if caller.role == "write":
        return
    given = request.path_params.get("id", request.query_params.get("image"))
    with suppress(ValidationError):  # it names no image, or the route will refuse it
        if collection.views_among([_ID.validate_python(given)]):
            raise Forbidden("That image is a shopper's photo, which only a write key may see.")


def without_views(collection: Collection, page: DescriptorPage) -> DescriptorPage:
    views = collection.views_among(page.ids)
    kept = [place for place, image_id in enumerate(page.ids) if image_id not in views]
    return replace(
        page,
        ids=[page.ids[place] for place in kept],
        names=[page.names[place] for place in kept],
        descriptors=[page.descriptors[place] for place in kept],
    )
