"""Ground truth that names its queries, and grades their answers as easy, hard or junk.

It comes from a file of Revisited Oxford or Paris (Radenović et al., 2018), or from a CSV file.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from indexer.catalogue.tables import Row, match_rows, read_table
from indexer.evaluation.plain_pickle import read_plain_pickle
from indexer.evaluation.truth import PROTOCOLS, group_of, unknown_columns
from model.imaging import Box
from ticnn.types.errors import InvalidInput, Problem

Names = list[tuple[int, str]]  # a photo from outside the collection has a negative number

GRADES = ("easy", "hard", "junk")
ROLES = ("query", *GRADES)
COLUMNS = ("group", "role", "box")


@dataclass(frozen=True)
class GradedQuery:
    image_id: int
    group: str
    box: Box | None
    grades: dict[int, str]  # by image id


@dataclass
class GradedTruth:
    queries: list[GradedQuery] = field(default_factory=list)
    unmatched: list[Problem] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def is_graded(protocol: str) -> bool:
    if protocol in PROTOCOLS:
        return False
    if _is_pickle(protocol):
        return True
    rows = read_table(Path(protocol), "group") if Path(protocol).is_file() else []
    return any(column.lower() == "role" for row in rows[:1] for column in row.cells)


def graded_truth(protocol: str, stored: Names, outside: Names) -> GradedTruth:
    """A query's photo is looked for among `outside` first. Answers are always stored."""
    read = _from_pickle if _is_pickle(protocol) else _from_table
    return read(Path(protocol), stored, outside)


def _is_pickle(protocol: str) -> bool:
    return protocol.lower().endswith(".pkl")


def _from_pickle(path: Path, stored: Names, outside: Names) -> GradedTruth:
    content = read_plain_pickle(path)
    truth = GradedTruth()
    try:
        answers = _ids_of_stems(content["imlist"], [stored], truth)
        photos = _ids_of_stems(content["qimlist"], [outside, stored], truth)
        for stem, photo, entry in zip(content["qimlist"], photos, content["gnd"], strict=True):
            grades = {answers[number]: grade for grade in GRADES for number in entry[grade]}
            known = {image_id: grade for image_id, grade in grades.items() if image_id is not None}
            if photo is not None:
                # The protocol's own code crops to whole pixels.
                box = Box(*(max(round(value), 0) for value in entry["bbx"]))
                truth.queries.append(GradedQuery(photo, stem, box, known))
    except (ArithmeticError, LookupError, TypeError, ValueError) as error:
        raise InvalidInput(
            f"{path} is not a ground truth like gnd_roxford5k.pkl, with imlist, qimlist and gnd "
            f"({error!r})."
        ) from error
    return truth


def _ids_of_stems(stems: list[str], places: list[Names], truth: GradedTruth) -> list[int | None]:
    """The file gives names without their folder and ending."""
    wanted = set(stems)
    found: dict[str, list[int]] = {}
    for names in reversed(places):
        here = defaultdict(list)
        for image_id, name in names:
            stem = PurePosixPath(name).stem
            if stem in wanted:
                here[stem].append(image_id)
        found |= here
    ids: list[int | None] = []
    for stem in stems:
        fitting = found.get(stem, [])
        ids.append(fitting[0] if len(fitting) == 1 else None)
        if len(fitting) != 1:
            truth.unmatched.append(Problem(str(stem), f"It fits {len(fitting)} images."))
    return ids


def _from_table(path: Path, stored: Names, outside: Names) -> GradedTruth:
    """A query's answers are the other rows of its group. An image may have a row in several."""
    given = read_table(path, "group")
    rows = [_checked(path, row) for row in given]
    query_rows = [row for row in rows if row.cells["role"] == "query"]
    if not query_rows:
        raise InvalidInput(f"No row of {path} has the role `query`.")
    answers, unmatched = match_rows([row for row in rows if row.cells["role"] != "query"], stored)
    photos, _ = match_rows(query_rows, outside)
    lines = {row.line for _, row in photos}
    others, lost = match_rows([row for row in query_rows if row.line not in lines], stored)

    grades: dict[str, dict[int, str]] = defaultdict(dict)
    for image_id, row in answers:
        role = row.cells["role"]
        if grades[group_of(row)].setdefault(image_id, role) != role:
            raise InvalidInput(f"{path}, line {row.line}: {row.name} has two roles in one group.")
    queries = [
        GradedQuery(image_id, group_of(row), _box(path, row), grades[group_of(row)])
        for image_id, row in sorted(photos + others, key=lambda pair: pair[1].line)
    ]
    return GradedTruth(queries, unmatched + lost, unknown_columns(path, given, COLUMNS))


def _checked(path: Path, row: Row) -> Row:
    cells = {column.lower(): cell for column, cell in row.cells.items()}
    role = cells["role"].lower() or "easy"
    where = f"{path}, line {row.line}"
    if role not in ROLES:
        raise InvalidInput(f"{where}: the role {role!r} is none of {', '.join(ROLES)}.")
    if not cells["group"]:
        raise InvalidInput(f"{where}: {row.name} has no group.")
    if cells.get("box") and role != "query":
        raise InvalidInput(f"{where}: only a query takes a box.")
    return Row(row.line, row.name, cells | {"role": role})


def _box(path: Path, row: Row) -> Box | None:
    text = row.cells.get("box")
    try:
        return Box.parse(",".join(text.replace(",", " ").split())) if text else None
    except InvalidInput as error:
        raise InvalidInput(f"{path}, line {row.line}: {error}") from error
