"""Ground truth: which images show the same thing."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from unicodedata import normalize

from indexer.catalogue.tables import Row, match_rows, read_table
from ticnn.types.errors import InvalidInput, Problem, unknown_choice

log = logging.getLogger(__name__)

Names = Iterable[tuple[int, str]]

PROTOCOLS = ("ukbench", "holidays", "folders", "transforms", "searches")
FILE_PROTOCOLS = ("FILE.csv", "gnd_FILE.pkl")
EXPECTED = {
    "ukbench": "whole groups of four files named like ukbench00000.jpg",
    "holidays": "files named like 100000.jpg and 100001.jpg",
    "folders": "subfolders that each hold pictures of one thing",
}

_UKBENCH = re.compile(r"(?:^|/)ukbench(\d{5})(\.th)?\.\w+$", re.IGNORECASE | re.ASCII)
_HOLIDAYS = re.compile(r"(?:^|([^/]*)/)(1[0-4]\d\d)(\d\d)\.\w+$", re.ASCII)


@dataclass
class Truth:
    groups: dict[int, str] = field(default_factory=dict)  # by image id
    queries: list[int] = field(default_factory=list)
    set_aside: dict[int, Problem] = field(default_factory=dict)  # neither truth nor distractor
    unmatched_rows: list[Problem] = field(default_factory=list)
    further_groups: dict[int, set[str]] = field(default_factory=dict)  # of an image in several
    warnings: list[str] = field(default_factory=list)

    def groups_of(self, image_id: int) -> set[str]:
        return {self.groups[image_id], *self.further_groups.get(image_id, ())}

    def drop(self, image_id: int, name: str, reason: str) -> None:
        self.groups.pop(image_id, None)
        self.set_aside[image_id] = Problem(name, reason)


def ground_truth(protocol: str, names: Names, *, whole_groups: bool = True) -> Truth:
    """Label images by their names. `whole_groups` is off when the queries come from outside."""
    labellers: dict[str, Callable[[Names, bool], Truth]] = {
        "ukbench": _ukbench,
        "holidays": _holidays,
        "folders": _folders,
    }
    if protocol in labellers:
        truth = labellers[protocol](names, whole_groups)
    elif Path(protocol).is_file() or protocol.lower().endswith(".csv"):
        truth = _table(Path(protocol), names)
    else:
        raise unknown_choice("protocol", protocol, (*PROTOCOLS, *FILE_PROTOCOLS))
    sizes = Counter(group for image_id in truth.groups for group in truth.groups_of(image_id))
    truth.queries = [
        image_id
        for image_id in truth.queries
        if image_id in truth.groups and any(sizes[group] > 1 for group in truth.groups_of(image_id))
    ]
    return truth


def groups_of_files(labels: str, source: str, paths: Sequence[str]) -> dict[str, str]:
    """The group of each labelled path below a folder that is called `source`, for training."""
    if labels != "folders" and not Path(labels).is_file():
        raise InvalidInput(f"--groups takes `folders` or a CSV file, and there is no {labels}.")
    names = [(number, f"{source}/{path}") for number, path in enumerate(paths)]
    truth = ground_truth(labels, names, whole_groups=False)
    for row in truth.unmatched_rows:
        log.warning("%s: %s", row.name, row.reason)
    for warning in truth.warnings:
        log.warning("%s", warning)
    if truth.further_groups:
        path = paths[min(truth.further_groups)]
        raise InvalidInput(f"{labels}: {path} is in two groups, and training takes one. Keep one.")
    if not truth.queries:
        wanted = EXPECTED.get(labels, "rows that give several of the pictures the same group")
        raise InvalidInput(f"No two pictures are in one group. --groups {labels} needs {wanted}.")
    return {paths[number]: group for number, group in truth.groups.items()}


class _Numbered:
    """Groups whose files are named by a group's number and a place in it."""

    def __init__(self) -> None:
        self.truth = Truth()
        self.members: dict[str, dict[int, tuple[int, str]]] = defaultdict(dict)

    def add(self, image_id: int, name: str, group: str, place: int) -> None:
        first_id, first_name = self.members[group].setdefault(place, (image_id, name))
        if first_id != image_id:
            self.truth.drop(image_id, name, f"It has the same number as {first_name}.")

    def label(self, flaw: Callable[[Collection[int]], str | None]) -> Truth:
        """`flaw` says why a group with only those places is set aside."""
        for group, places in self.members.items():
            reason = flaw(places)
            for image_id, name in places.values():
                self.truth.groups[image_id] = group
                if reason:
                    self.truth.drop(image_id, name, reason)
        return self.truth


def _ukbench(names: Names, whole_groups: bool) -> Truth:
    def flaw(places: Collection[int]) -> str | None:
        lacking = whole_groups and len(places) < 4
        return f"Its group has only {len(places)} of its 4 photos." if lacking else None

    numbered = _Numbered()
    for image_id, name in names:
        found = _UKBENCH.search(name)
        if found and found[2]:
            numbered.truth.drop(image_id, name, "It is a thumbnail of a UK-Bench photo.")
        elif found:
            group, place = divmod(int(found[1]), 4)
            numbered.add(image_id, name, str(group), place)
    truth = numbered.label(flaw)
    truth.queries = list(truth.groups)
    return truth


def _holidays(names: Names, whole_groups: bool) -> Truth:
    def flaw(places: Collection[int]) -> str | None:
        lacking = whole_groups and (0 not in places or len(places) < 2)
        return "Its group lacks its query, or has nothing else." if lacking else None

    numbered = _Numbered()
    for image_id, name in names:
        found = _HOLIDAYS.search(name)
        # MIRFlickr 1M has such numbers too, in folders named after their first two digits.
        if found and found[1] != found[2][:2]:
            numbered.add(image_id, name, found[2], int(found[3]))
    truth = numbered.label(flaw)
    truth.queries = [places[0][0] for places in numbered.members.values() if 0 in places]
    return truth


def _folders(names: Names, whole_groups: bool) -> Truth:
    """A group is a folder inside a source. For outside queries, so is a file's own stem."""
    truth = Truth()
    loose = {}  # the stems of files that are in no subfolder
    for image_id, name in names:
        folder, _, file = name.partition("/")[2].rpartition("/")
        if folder:
            truth.groups[image_id] = folder
        elif not whole_groups:
            loose[image_id] = Path(file or name).stem
    stems = Counter(loose.values())
    folders = set(truth.groups.values())
    truth.groups |= {i: stem for i, stem in loose.items() if stem in folders or stems[stem] > 1}
    truth.queries = list(truth.groups)
    return truth


def _table(path: Path, names: Names) -> Truth:
    rows = read_table(path, "group")
    matched, problems = match_rows(rows, names)
    truth = Truth(unmatched_rows=problems, warnings=unknown_columns(path, rows, ["group"]))
    for image_id, row in matched:
        group = group_of(row)
        if group and truth.groups.setdefault(image_id, group) != group:
            truth.further_groups.setdefault(image_id, set()).add(group)
    truth.queries = list(truth.groups)
    return truth


def group_of(row: Row) -> str:
    return normalize("NFKC", row.cells["group"]).casefold()  # "Cup" is "cup", as typed


def unknown_columns(path: Path, rows: Sequence[Row], understood: Collection[str]) -> list[str]:
    """A warning for each column of a ground truth that has no effect."""
    columns = rows[0].cells if rows else ()
    return [
        f"The column {column!r} of {path.name} is not understood, and was ignored."
        for column in columns
        if column.lower() not in understood
    ]
