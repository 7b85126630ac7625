"""Dividing files that a chain of copies connects into groups, each around its best file.

Every member is compared with the best file itself, so a chain joins no pictures that differ.
"""

from collections import defaultdict, deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from indexer.duplicates.files import File
from indexer.duplicates.groups import keeper as keepers
from indexer.duplicates.groups.choices import Choices, Sides, are_apart
from indexer.duplicates.groups.members import Compare, group_of
from indexer.duplicates.ledger import Ledger
from indexer.duplicates.verdicts import Comparison, Verdict, is_raw
from indexer.records import Image
from model.descriptor import Descriptors
from ticnn.types.duplicates import ANY_SCORE, DuplicateGroup

MOST_CHANGES = 3  # how often a group is formed again, around a better file found in it
WITNESSES = 8  # see `_comparison`


@dataclass(frozen=True)
class _Copy:
    file: File
    comparison: Comparison  # with the best file first


@dataclass(frozen=True)
class Grouping:
    ledger: Ledger
    compare: Compare
    choices: Choices
    descriptors: Mapping[int, Descriptors]
    min_score: float

    def groups(self, connected: list[File]) -> Iterator[DuplicateGroup[Image]]:
        ordered = sorted(connected, key=keepers.precedence)
        left: dict[str, list[File]] = defaultdict(list)
        for file in ordered:
            left[file.image.sha256].append(file)
        present = set(left)
        for start in ordered:
            while any(file is start for file in left[start.image.sha256]):
                keeper, copies = self._around_best(start, left, present)
                _take(left, [keeper, *(copy.file for copy in copies)])
                if copies:
                    yield self._group(keeper, copies)

    def _chosen(self, file: File) -> int:
        return 0 if file.is_missing else self.choices.chosen(file)

    def _around_best(
        self, keeper: File, left: Mapping[str, list[File]], present: set[str]
    ) -> tuple[File, list[_Copy]]:
        copies = self._copies_of(keeper, left, present)
        for _ in range(MOST_CHANGES):
            better = _best_rival(keeper, copies)
            if better is None:
                break
            keeper = better
            copies = self._copies_of(keeper, left, present)
        return keeper, copies

    def _copies_of(
        self, keeper: File, left: Mapping[str, list[File]], present: set[str]
    ) -> list[_Copy]:
        """Follows the ledger outwards, as far as the files are copies of the keeper."""
        copies: list[_Copy] = []
        witnesses: list[Image] = []
        sides: Sides = self.choices.sides(keeper)
        seen = {keeper.image.sha256}
        queue = deque(seen)
        while queue:
            sha256 = queue.popleft()
            files = [file for file in left.get(sha256, ()) if file is not keeper]
            image = files[0].image if files else keeper.image
            comparison = self._comparison(keeper.image, image, witnesses)
            if comparison is None:
                continue
            for file in files:
                own = self.choices.sides(file)
                if not are_apart(own, sides) and self._is_near(keeper.image, file.image):
                    sides |= own
                    copies.append(_Copy(file, comparison))
            # The search goes on through files that have left the collection, but not through
            # those that another group has taken.
            if files or sha256 == keeper.image.sha256 or sha256 not in present:
                further = [other for other in self.ledger.copies_of(sha256) if other not in seen]
                seen.update(further)
                queue.extend(further)
        return copies

    def _comparison(self, keeper: Image, image: Image, witnesses: list[Image]) -> Comparison | None:
        """None if `image` does not belong with the keeper.

        Two files that show more than the keeper may differ in just that part, as a red and a green
        shirt do that both match a grey one. So they are also compared with one another, and
        `witnesses` collects the first few of them.
        """
        comparison = self.compare(keeper, image)
        if not comparison.is_copy:
            return None
        leads = comparison.leads
        if min(leads.detail, leads.extent, leads.colour) < 0:
            if any(self.compare(each, image).verdict is Verdict.DIFFERENT for each in witnesses):
                return None
            if len(witnesses) < WITNESSES:
                witnesses.append(image)
        return comparison

    def _score(self, first: Image, second: Image) -> float:
        if first.sha256 == second.sha256:
            return 1.0
        return min(1.0, float(self.descriptors[first.id] @ self.descriptors[second.id]))

    def _is_near(self, first: Image, second: Image) -> bool:
        return self.min_score <= ANY_SCORE or self._score(first, second) >= self.min_score

    def _group(self, best: File, copies: list[_Copy]) -> DuplicateGroup[Image]:
        """A user's choice of keeper changes the order of the files, not which ones belong."""

        def rank(copy: _Copy) -> tuple[object, ...]:
            lead = keepers.advantage(best, copy.file, copy.comparison)
            return lead, keepers.precedence(copy.file)

        ranked = [best, *(copy.file for copy in sorted(copies, key=rank))]
        keeper = max(ranked, key=self._chosen)
        files = [keeper, *(file for file in ranked if file is not keeper)]
        score = min(self._score(keeper.image, file.image) for file in files)
        return group_of(files, self.compare, score, is_chosen=bool(self._chosen(keeper)))


def _take(left: dict[str, list[File]], files: list[File]) -> None:
    taken = {file.image.id for file in files}
    for sha256 in {file.image.sha256 for file in files}:
        left[sha256] = [file for file in left[sha256] if file.image.id not in taken]


def _best_rival(keeper: File, copies: list[_Copy]) -> File | None:
    """A RAW file is kept anyway, so it does not compete with its renderings."""
    best = None
    lowest = 0.0
    for copy in copies:
        lead = keepers.advantage(keeper, copy.file, copy.comparison)
        if lead < lowest and is_raw(copy.file.image) == is_raw(keeper.image):
            best = copy.file
            lowest = lead
    return best
