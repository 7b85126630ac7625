"""Seeking one stored picture among other images, which may be of another collection."""

from dataclasses import replace
from functools import cache
from typing import cast

from indexer.grouping.inventory import Inventory
from indexer.records import Image
from indexer.search.query_builder import QueryBuilder
from indexer.search.rerank import rerank
from indexer.search.types import Query
from indexer.search.verify.matching import VOTE_BOUNDS, least_vote
from indexer.search.verify.passes import FIRST_PASS
from indexer.search.votes.loader import LocalIndexLoader
from indexer.store.matches import Sought
from ticnn.types.errors import InvalidInput
from ticnn.types.search_options import SearchOptions

OPTIONS = SearchOptions(k=3, by_item=False)
IN_DOUBT = (0.02, 0.97)  # the confidences of a first pass that call for the whole search
LEAST_KEPT = 0.01  # confidence
SHORTLIST = 8  # images by each model, and by votes


class Seeker:
    """It reads no original: a picture is its stored features, descriptors and thumbnail."""

    def __init__(self, source: Inventory, against: Inventory, local: LocalIndexLoader) -> None:
        """`local` is of the collection of `against`."""
        self._source = source
        self._against = against
        self._local = local
        self._own = [source.loaded.parts(model).queries for model in source.loaded.models()]
        self._models = [against.loaded.parts(model) for model in against.loaded.models()]
        self._stamp = against.whole_stamp

    def seek(self, content: str, earlier: Sought | None) -> Sought:
        """An earlier result stands if the same images come nearest as then."""
        stamp = self._source.stamp(content)
        if content in self._against.images or not self._against.images:
            return Sought(stamp, self._stamp, "", {content: 1.0} if self._against.images else {})
        query = self._query(self._source.store.images.get(self._source.images[content][0]))
        shortlist = self._shortlist(query)
        if (
            earlier
            and (earlier.stamp, earlier.shortlist) == (stamp, shortlist)
            and all(best in self._against.images for best in list(earlier.candidates)[:1])
        ):
            return earlier._replace(side_stamp=self._stamp)
        return Sought(stamp, self._stamp, shortlist, self._candidates(query))

    def _candidates(self, query: Query) -> dict[str, float]:
        searcher = self._models[0].searcher
        among = self._against.among
        shown = searcher.shown(OPTIONS, among)
        findings = searcher.examiner(query, shown).examine_quickly(query)
        hits = rerank(query, [], findings, searcher.neighbours, shown)
        if hits and IN_DOUBT[0] <= (hits[0].confidence or 0) < IN_DOUBT[1]:
            (hits,) = searcher.search([query], OPTIONS, among)
        confidences = [(hit.image.id, hit.confidence or 0) for hit in hits]
        return self._against.by_content(each for each in confidences if each[1] >= LEAST_KEPT)

    def _shortlist(self, query: Query) -> str:
        """A digest of the images that a search begins with. It takes no verification."""
        assert query.picture is not None
        assert query.for_model is not None
        against = self._against
        ids: list[int] = []
        for parts in self._models:
            if same := query.for_model(parts.queries):
                neighbours = parts.searcher.neighbours
                found = neighbours.closest(same.descriptor, SHORTLIST, against.among, exact=False)
                ids += found.ids.tolist()
        for attempt in FIRST_PASS:
            features = query.picture().described(attempt).features
            voted, votes = self._local.local_index().vote(features, among=against.among)
            least = least_vote(votes)
            if attempt.mirrored:  # here the best is mostly chance, which any change stirs up
                least = VOTE_BOUNDS[1]
            ids += voted[votes >= least][:SHORTLIST].tolist()
        return against.stamp_of({against.contents[key] for key in ids if key in against.contents})

    def _query(self, image: Image) -> Query:
        for_model = cache(lambda other: self._described(image, cast(QueryBuilder, other)))
        first = self._models[0]
        query = for_model(first.queries)
        if query is None:
            raise InvalidInput(
                f"The model {first.model.name} has not described {image.name}, and cannot be run "
                "here. Add it to the collection of that image with `ticnn models add`."
            )
        picture = self._own[0].of_image(image, bulk=True).picture
        return replace(query, picture=picture, for_model=for_model)

    def _described(self, image: Image, builder: QueryBuilder) -> Query | None:
        """By the stored descriptor of that very model, and else from the thumbnail."""
        for own in self._own:
            is_same = own.model.fingerprint == builder.model.fingerprint
            if is_same and (stored := own.if_described(image, bulk=True)):
                return replace(stored, image_id=None)  # on the other side it is no image
        thumbnail = self._source.store.images.blob("thumbnails", image.id)
        return builder.if_it_embeds(thumbnail, None, "", bulk=True) if thumbnail else None
