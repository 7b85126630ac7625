"""Which pictures of one side the other side holds: it seeks what is due, and gives the verdicts."""

import math
import time
from typing import NamedTuple

from indexer.grouping.batches import in_batches, load_indexes
from indexer.grouping.inventory import Inventory
from indexer.search.votes.loader import LocalIndexLoader
from indexer.store.matches import MatchTables
from ticnn.types.errors import Conflict, NotFound
from ticnn.types.matches import HELD, MAYBE, Decision, Status
from ticnn.types.progress import Progress, Reporter


class Verdict(NamedTuple):
    image_id: int
    status: Status
    match_id: int | None  # also of a match that was rejected
    confidence: float
    decision: Decision | None = None


class Matcher:
    """For the images that both sides had when their inventories were made."""

    def __init__(
        self,
        tables: MatchTables,
        side: str,
        source: Inventory,
        against: Inventory,
        local: LocalIndexLoader,
    ) -> None:
        """`side` is the key of `against` among the results, and `local` its index."""
        self._tables = tables
        self._side = side
        self.source = source
        self.against = against
        self._local = local
        self._results = tables.results(side)
        self._decisions = tables.decisions()

    def unchecked(self) -> int:
        """How many images have no result, or one from before a change."""
        return sum(len(self.source.images[content]) for content in self._due())

    def work(self, report: Reporter, seconds: float = math.inf) -> int:
        """Seek the pictures that are due, and count them."""
        deadline = time.monotonic() + seconds
        due = self._due()
        if not due:
            return 0
        from indexer.grouping.candidates import Seeker  # it loads OpenCV

        done = 0
        report(Progress("matching", done, len(due)))
        load_indexes(self.against.loaded, len(due))
        seek = Seeker(self.source, self.against, self._local).seek
        for batch in in_batches(lambda each: seek(each, self._results.get(each)), due, deadline):
            self._tables.record(self._side, batch)
            self._results |= batch
            done += len(batch)
            report(Progress("matching", done, len(due)))
        return done

    def verdicts(self) -> list[Verdict]:
        """Of the images that have been sought, in the order of their ids."""
        sought = [key for key, content in self.source.contents.items() if content in self._results]
        return list(map(self.verdict, sought))

    def verdict(self, image_id: int) -> Verdict:
        content = self.source.contents[image_id]
        candidates = self._candidates(content)
        decided = self._decided(content)

        def naming(other: str, status: Status, decision: Decision | None = None) -> Verdict:
            match_id = self.against.images[other][0]
            return Verdict(image_id, status, match_id, candidates.get(other, 0), decision)

        for other, is_confirmed in decided.items():
            if is_confirmed:
                return naming(other, "held", "confirmed")
        for other, confidence in candidates.items():
            if other not in decided and confidence >= MAYBE:
                return naming(other, "held" if confidence >= HELD else "maybe")
        if decided:
            return naming(max(decided, key=lambda each: candidates.get(each, 0)), "new", "rejected")
        return Verdict(image_id, "new", None, max(candidates.values(), default=0))

    def decide(self, image_id: int, decision: Decision | None, match_id: int | None) -> Verdict:
        """`match_id` is the image that the person saw, by default the present match.

        A rejection covers the runners-up too, which are often copies of that image. None takes a
        decision back.
        """
        content = self.source.contents.get(image_id)
        if content is None:
            raise NotFound(f"The source has no image {image_id}. It may have been deleted.")
        if content not in self._results:
            raise Conflict("That picture has not been matched yet. Let the matching finish.")
        earlier = self._decided(content)
        verdicts: dict[str, bool] = {}
        if decision is not None:
            other = self._content_of(match_id or self.verdict(image_id).match_id)
            verdicts = {other: True}
            if decision == "rejected":
                verdicts = dict.fromkeys([other, *self._candidates(content), *earlier], False)
        self._tables.decide(content, verdicts, replaced=earlier)
        self._decisions[content] = verdicts
        return self.verdict(image_id)

    def _content_of(self, match_id: int | None) -> str:
        if match_id is None:
            raise Conflict("That picture has no match to decide about.")
        if match_id not in self.against.contents:
            raise NotFound(f"The other side has no image {match_id}. It may have been deleted.")
        return self.against.contents[match_id]

    def _candidates(self, content: str) -> dict[str, float]:
        found = self._results[content].candidates
        return {other: value for other, value in found.items() if other in self.against.images}

    def _decided(self, content: str) -> dict[str, bool]:
        found = self._decisions.get(content, {})
        return {other: value for other, value in found.items() if other in self.against.images}

    def _due(self) -> list[str]:
        """Those without a result come first."""
        results = self._results
        new = [content for content in self.source.images if content not in results]
        return new + [
            content
            for content in self.source.images
            if content in results
            and results[content][:2] != (self.source.stamp(content), self.against.whole_stamp)
        ]
