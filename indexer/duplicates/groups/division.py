"""Dividing files that a chain of copies connects into groups, each around its keeper.

Every member is compared with the keeper itself, so a chain joins no pictures that differ.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from indexer.duplicates.files import File
from indexer.duplicates.groups import keeper as keepers
from indexer.duplicates.groups.choices import Choices, Sides, are_apart
from indexer.duplicates.groups.group import Group, Member
from indexer.duplicates.ledger import Ledger
from indexer.duplicates.verdicts import Comparison, Leads, Verdict, is_raw
from indexer.records import Image
from model.descriptor import Descriptors

ANY_SCORE = 0.5  # as `min_score`, it holds no copy back
MOST_CHANGES = 3  # of the keeper, each for a better one among its copies
WITNESSES = 8


@dataclass(frozen=True)
class _Copy:
    file: File
    leads: Leads  # the keeper's


@dataclass(frozen=True)
class Grouping:
    ledger: Ledger
    compare: Callable[[Image, Image], Comparison]
    choices: Choices
    descriptors: Mapping[int, Descriptors]
    min_score: float

    def groups(self, connected: list[File]) -> Iterator[Group]:
        ordered = sorted(connected, key=self._precedence)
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

    def _precedence(self, file: File) -> tuple[object, ...]:
        return -self._chosen(file), *keepers.precedence(file)

    def _chosen(self, file: File) -> int:
        return 0 if file.is_missing else self.choices.chosen(file)

    def _around_best(
        self, keeper: File, left: Mapping[str, list[File]], present: set[str]
    ) -> tuple[File, list[_Copy]]:
        copies = self._copies_of(keeper, left, present)
        for _ in range(0 if self._chosen(keeper) else MOST_CHANGES):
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
            leads = self._leads(keeper.image, files[0].image, witnesses) if files else Leads()
            if leads is None:
                continue
            for file in files:
                own = self.choices.sides(file)
                if not are_apart(own, sides) and self._is_near(keeper.image, file.image):
                    sides |= own
                    copies.append(_Copy(file, leads))
            # A file that is gone still connects its copies. One in another group does not.
            if files or sha256 == keeper.image.sha256 or sha256 not in present:
                further = [other for other in self.ledger.copies_of(sha256) if other not in seen]
                seen.update(further)
                queue.extend(further)
        return copies

    def _leads(self, keeper: Image, image: Image, witnesses: list[Image]) -> Leads | None:
        """The keeper's leads, or None if `image` does not belong with it."""
        comparison = self.compare(keeper, image)
        if not comparison.is_copy:
            return None
        leads = comparison.leads
        # Two copies that show more than the keeper does may differ in just that.
        if min(leads.detail, leads.extent, leads.colour) < 0:
            if any(self.compare(each, image).verdict is Verdict.DIFFERENT for each in witnesses):
                return None
            if len(witnesses) < WITNESSES:
                witnesses.append(image)
        return leads

    def _score(self, first: Image, second: Image) -> float:
        if first.sha256 == second.sha256:
            return 1.0
        return min(1.0, float(self.descriptors[first.id] @ self.descriptors[second.id]))

    def _is_near(self, first: Image, second: Image) -> bool:
        return self.min_score <= ANY_SCORE or self._score(first, second) >= self.min_score

    def _group(self, keeper: File, copies: list[_Copy]) -> Group:
        ranked = sorted(
            copies,
            key=lambda copy: (
                keepers.advantage(keeper, copy.file, copy.leads),
                keepers.precedence(copy.file),
            ),
        )
        members = list(self._members(keeper, ranked))
        images = [member.image for member in members]
        are_identical = len({image.sha256 for image in images}) == 1
        is_chosen = bool(self._chosen(keeper))
        lacking = [name for member in members if not member.keep for name in member.drawbacks]
        reason = keepers.reason(lacking, are_identical=are_identical)
        if all(member.keep for member in members):
            reason = "A RAW file and its JPEG are both kept."
        return Group(
            "identical" if are_identical else "near",
            min(self._score(keeper.image, image) for image in images),
            images,
            members=members,
            reason="It was chosen." if is_chosen else reason,
        )

    def _members(self, keeper: File, ranked: list[_Copy]) -> Iterator[Member]:
        """The best RAW file and the best other one are kept, and each stands in for its kind."""
        with_bytes: dict[str, int] = {}
        best: dict[bool, Image] = {}
        for copy in [_Copy(keeper, Leads()), *ranked]:
            image = copy.file.image
            kept = best.setdefault(is_raw(image), image)
            keep = kept is image or not self.compare(kept, image).is_copy
            yield Member(
                image,
                keep=keep,
                same_bytes_as=with_bytes.get(image.sha256),
                links=copy.file.links,
                is_raw=is_raw(image),
                drawbacks=[] if keep else keepers.drawbacks(copy.file, keeper, copy.leads),
                frees=copy.file.frees,
            )
            with_bytes.setdefault(image.sha256, image.id)


def _take(left: dict[str, list[File]], files: list[File]) -> None:
    taken = {file.image.id for file in files}
    for sha256 in {file.image.sha256 for file in files}:
        left[sha256] = [file for file in left[sha256] if file.image.id not in taken]


def _best_rival(keeper: File, copies: list[_Copy]) -> File | None:
    """A RAW file is kept anyway, so it does not compete with its renderings."""
    best = None
    lowest = 0.0
    for copy in copies:
        lead = keepers.advantage(keeper, copy.file, copy.leads)
        if lead < lowest and is_raw(copy.file.image) == is_raw(keeper.image):
            best = copy.file
            lowest = lead
    return best
