"""Gathering the findings of one query: candidates from every index, and their verifications."""

from collections.abc import Callable
from dataclasses import dataclass

from indexer.search.findings import Findings
from indexer.search.neighbours import Neighbours
from indexer.search.rankings import LargeRanking, Ranking, look_alikes
from indexer.search.selection import Shown
from indexer.search.types import Query
from indexer.search.verify.backdrop import without_backdrop
from indexer.search.verify.matching import MATCHES, Matching
from indexer.search.verify.passes import FIRST_PASS, THOROUGH_PASS, SearchPass
from indexer.search.verify.query_picture import QueryPicture
from indexer.search.verify.verification import Verification
from indexer.search.votes.index import LocalIndex
from indexer.store.store import Store

DOUBTFUL_INLIERS = 8  # a match that is not clear, with this many, asks for a closer look
CHECKED_COPIES = 4  # by their descriptors. One that is verified may settle the query


@dataclass(frozen=True)
class Model:
    """One of the collection's models, as one search sees it."""

    neighbours: Neighbours
    query: Callable[[], Query | None]  # embeds the picture; None if the model cannot

    @property
    def is_large(self) -> bool:
        return self.neighbours.table.model.has_patches


class Examiner:
    """Looks only as hard as a query needs."""

    def __init__(
        self, store: Store, local_index: LocalIndex, models: list[Model], shown: Shown
    ) -> None:
        """The search's own model comes first."""
        self._store = store
        self._local_index = local_index
        self._large = next((each for each in models if each.is_large), None)
        self._models = models
        self._shown = shown

    def examine(self, query: Query) -> Findings:
        findings = self._first_pass(query)
        needs_large_model = self._needs_large_model(findings)
        if needs_large_model or _settling(findings.others()) is None:
            self.look_closer(findings, with_large_model=needs_large_model)
        return findings

    def examine_quickly(
        self, query: Query, search: SearchPass = FIRST_PASS, wanted: int = MATCHES
    ) -> Findings:
        """Without the second pass. For a stored image, whose large descriptor is at hand."""
        findings = self._first_pass(query, search, wanted)
        findings.large = self._large_ranking()
        return findings

    def look_closer(self, findings: Findings, *, with_large_model: bool) -> None:
        """The second pass, for a query that the first one leaves in doubt."""
        if with_large_model:
            findings.large = self._large_ranking()
        matching = findings.matching
        central = findings.rankings[0].add_central(matching.picture)
        matching.check(THOROUGH_PASS, [*findings.nearest(), central], findings.copies())

    def without_large_model(self) -> "Examiner":
        models = [model for model in self._models if model is not self._large]
        return Examiner(self._store, self._local_index, models, self._shown)

    def _first_pass(
        self, query: Query, search: SearchPass = FIRST_PASS, wanted: int = MATCHES
    ) -> Findings:
        assert query.picture is not None
        picture = query.picture()
        rankings = [
            Ranking(model.neighbours, same, self._shown)
            for model in self._models
            if not model.is_large and (same := model.query())
        ] or [Ranking(self._models[0].neighbours, query, self._shown)]
        findings = Findings(self._matching(picture), rankings, query.image_id)
        matching = findings.matching
        copies = findings.copies()
        matching.check(search, findings.nearest(), copies, wanted)
        matching.found.update(matching.of(copies[:CHECKED_COPIES]))

        subject = without_backdrop(picture.bitmap, matching.thumbnail, findings.others().items())
        if subject is None:
            return findings
        bare = self._matching(QueryPicture(subject))
        bare.keep(matching, matching.copies())
        return Findings(bare, rankings, query.image_id, on_backdrop=True)

    def _matching(self, picture: QueryPicture) -> Matching:
        return Matching(self._store, self._local_index, picture, self._shown.among)

    def _needs_large_model(self, findings: Findings) -> bool:
        """Not if a match is clear and nothing else in the collection looks like it."""
        if self._large is None:
            return False
        found = findings.matching.found
        best = _settling(found)
        if best is None or findings.itself is not None:  # a stored image needs no run of it
            return True
        clear = {image_id for image_id, each in found.items() if each.is_clear}
        return bool(
            look_alikes(self._large.neighbours, best, self._shown) - clear - {*findings.copies()}
        )

    def _large_ranking(self) -> LargeRanking | None:
        query = self._large.query() if self._large else None
        if self._large is None or query is None or query.patches is None:
            return None
        return LargeRanking(self._large.neighbours, query, query.patches, self._shown)


def _settling(verifications: dict[int, Verification]) -> int | None:
    """The best clear match in the middle of the query, unless another match is in doubt."""
    clear = {}
    for image_id, found in verifications.items():
        if found.is_clear and not found.off_centre:
            clear[image_id] = found.strength
        elif found.match.inliers >= DOUBTFUL_INLIERS and not found.is_clear:
            return None
    return max(clear, key=clear.__getitem__, default=None)
