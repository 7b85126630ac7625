"""Matching one source or collection against another."""

import math
import os
from collections import Counter
from collections.abc import Callable, Container, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import get_args

from indexer import records
from indexer.backends.connecting import holds_collection
from indexer.grouping.inventory import Inventory, digest
from indexer.grouping.matcher import Matcher, Verdict
from indexer.records import SourceRecord
from indexer.store.matches import MatchTables
from indexer.store.place import place_of
from ticnn.arguments import ImageOrId, PathLike, expanded, id_of
from ticnn.collection.reading import Reading
from ticnn.types.errors import InvalidInput, NotFound, unknown_choice
from ticnn.types.images import Image
from ticnn.types.matches import COLLECTION_PREFIX, Decision, MatchList, PictureMatch, Status
from ticnn.types.metadata import composed
from ticnn.types.names import DEFAULT_NAME
from ticnn.types.progress import Reporter, silent

Side = PathLike | Reading
Opener = Callable[[str], AbstractContextManager[Reading]]  # raises `NotFound`


class Matches(Reading):
    def match(
        self, source: Side, against: Side | None = None, *, progress: Reporter | None = None
    ) -> list[PictureMatch]:
        """Say of each picture of `source` whether `against` holds it. No original is read.

        Each is a source's name, a named collection, another collection's place, or an open
        `Collection`. Without `against`, it is the rest of this collection. The results are kept
        here, so a later call does only what is left or has changed.
        """
        with pairing_of(self, source, against) as pairing:
            pairing.work(progress or silent)
            return pairing.listed().matches

    def decide_match(
        self,
        image: ImageOrId,
        decision: Decision | None,
        source: Side,
        against: Side | None = None,
        *,
        match: ImageOrId | None = None,
    ) -> PictureMatch:
        """Mark a picture's match as `confirmed` or `rejected`, or with None take that back.

        `match` is the image of `against` that is meant, if not the one that `match` gives.
        """
        with pairing_of(self, source, against) as pairing:
            return pairing.decide(id_of(image), decision, None if match is None else id_of(match))


@dataclass(frozen=True)
class _Part:
    """A collection, or one of its sources."""

    collection: Reading
    source: SourceRecord | None = None

    @property
    def home(self) -> tuple[str, str]:
        place = self.collection._place
        return str(place.resolve() if isinstance(place, Path) else place), self.collection.name

    def title(self, other: "_Part") -> str:
        if self.source:
            return self.source.name
        if self.home == other.home:
            return "the rest of the collection"
        place, name = self.home
        is_named = place == other.home[0] or name != DEFAULT_NAME
        return f"the collection {name if is_named else Path(place).name}"

    def inventory(self, other: "_Part") -> Inventory:
        """A whole collection is taken without the source that it is compared with."""
        engine = self.collection._engine
        own = self.source
        if own:
            return Inventory(engine.store, engine.loaded, lambda source_id: source_id == own.id)
        left_out = [other.source.id] if other.source and other.home == self.home else []
        return Inventory(engine.store, engine.loaded, lambda source_id: source_id not in left_out)

    def key(self, beside: Reading) -> str:
        """It stays the same when the collection that keeps the results is moved or copied."""
        place, name = self.home
        is_near = place == _Part(beside).home[0]
        return digest(["" if is_near else place, name, self.source.name if self.source else ""])


class Pairing:
    """Two open sides, for a caller that does the work in steps or lists it in pages."""

    def __init__(self, keeper: Reading, source: _Part, against: _Part) -> None:
        if (source.home, source.source) == (against.home, against.source):
            raise InvalidInput(
                "Both sides are the same. Give another source or collection to match against, "
                "or use `ticnn groups` to compare a collection with itself."
            )
        self._keeper = keeper
        self.source = source.collection
        self.against = against.collection
        self.title = f"Pictures of {source.title(against)}, matched against {against.title(source)}"
        self.key = digest([source.key(keeper), against.key(keeper)])
        self._matcher = Matcher(
            MatchTables(keeper._engine.store.database),
            self.key,
            source.inventory(against),
            against.inventory(source),
            against.collection._engine.local_index,
        )

    def work(self, progress: Reporter = silent, seconds: float = math.inf) -> int:
        """Returns the number of pictures that were sought."""
        return self._matcher.work(progress, seconds)

    def listed(
        self,
        page: slice = slice(None),
        statuses: Container[Status] = get_args(Status),
        *,
        decided: bool | None = None,
    ) -> MatchList:
        verdicts = self._matcher.verdicts()
        wanted = [
            each
            for each in verdicts
            if each.status in statuses and decided in (None, each.decision is not None)
        ]
        counts = Counter(each.status for each in verdicts)
        images = len(self._matcher.source.contents)
        unchecked = self._matcher.unchecked()
        return MatchList(
            matches=self._matches(wanted[page]),
            total=len(wanted),
            held=counts["held"],
            maybe=counts["maybe"],
            new=counts["new"],
            decided=sum(each.decision is not None for each in verdicts),
            complete=not unchecked,
            checked=images - unchecked,
            images=images,
        )

    def decide(
        self, image_id: int, decision: Decision | None, match_id: int | None = None
    ) -> PictureMatch:
        if decision not in (None, *get_args(Decision)):
            raise unknown_choice("decision", str(decision), get_args(Decision))
        return self._matches([self._matcher.decide(image_id, decision, match_id)])[0]

    def _matches(self, verdicts: list[Verdict]) -> list[PictureMatch]:
        """But for those of which an image has just been deleted."""
        own = self.source._engine.store.images.many(each.image_id for each in verdicts)
        others = self.against._engine.store.images.many(each.match_id or 0 for each in verdicts)
        matches = []
        for image_id, status, match_id, confidence, decision in verdicts:
            if image_id not in own or (match_id and match_id not in others):
                continue
            image = self._image(self.source, own[image_id])
            other = self._image(self.against, others[match_id]) if match_id else None
            name = other.name if other and status != "new" else None
            matches.append(
                PictureMatch(image.name, status, name, confidence, decision, image, other)
            )
        return matches

    def _image(self, side: Reading, stored: records.Image) -> Image:
        image = side._image(stored)
        if side.name != DEFAULT_NAME or self._keeper.name == DEFAULT_NAME:
            return image
        # Within a named collection, a route that names none would count as that one's own.
        urls = {
            name: getattr(image, name).replace("/v1", f"/v1/collections/{DEFAULT_NAME}", 1)
            for name in ("thumbnail_url", "file_url")
        }
        return replace(image, **urls)._shown_by(side.thumbnail)


@contextmanager
def pairing_of(
    collection: Reading, source: Side, against: Side | None, opener: Opener | None = None
) -> Iterator[Pairing]:
    """A server gives an `opener` of its named collections. Its clients can then name no place."""
    with ExitStack() as opened:

        def part(side: Side) -> _Part:
            if isinstance(side, Reading):
                return _Part(side)
            if not isinstance(side, str | os.PathLike):
                raise InvalidInput(f"A side is a name, a place or a Collection, not {side!r}.")
            text = os.fspath(side)
            sources = list(collection._engine.store.sources.all().values())
            found = _source_named(sources, text, by_path=opener is None)
            if found:
                return _Part(collection, found)
            name = text.removeprefix(COLLECTION_PREFIX)
            if name == collection.name:
                return _Part(collection)
            with suppress(NotFound, InvalidInput):
                return _Part(opened.enter_context((opener or collection.sibling)(name)))
            if opener is None and text and holds_collection(place_of(expanded(text))):
                return _Part(opened.enter_context(Reading(text, warn=False)))
            shown = text if opener else place_of(text)  # a URL's password is left out
            raise NotFound(
                f"There is no source or collection '{shown}'. The sources are: "
                f"{', '.join(each.name for each in sources) or 'none'}. "
                "A folder becomes one with `ticnn index FOLDER`."
            )

        yield Pairing(collection, part(source), part(collection if against is None else against))


def _source_named(sources: list[SourceRecord], text: str, *, by_path: bool) -> SourceRecord | None:
    found = [each for each in sources if composed(each.name) == composed(text.rstrip("/"))]
    if by_path and text:
        location = os.fsencode(os.path.realpath(expanded(text)))
        found += [each for each in sources if each.location == location]
    return next(iter(found), None)
