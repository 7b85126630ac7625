"""The evidence that real searches give in one collection, with the right answers beside it."""

import json
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.random import default_rng
from numpy.typing import NDArray

from indexer.engine import Engine
from indexer.execution.threads import chunks, in_parallel
from indexer.records import Ids
from indexer.search.findings import Findings
from indexer.search.loaded_models import ModelParts
from indexer.search.rerank import candidates
from indexer.search.score.closeness import Values
from indexer.search.score.confidence import as_rows
from indexer.search.types import Query
from indexer.search.verify.verification import Verification
from ticnn.types.errors import InvalidInput
from ticnn.types.filters import Filter
from ticnn.types.progress import Progress, Reporter
from ticnn.types.search_options import SearchOptions
from tools.fitting.artwork import Photos
from tools.fitting.camera import encoded
from tools.fitting.cases import OTHER, SAME_THING, Family, family_of

SOURCE = "stored"
OWN_PHOTOS = 12  # of each family
DISTRACTORS = 1  # likewise
ROUNDS = 8  # in each, the things of that share of the queries are absent together
SMALL_SHARE = 0.25  # of the queries, which also search a small collection
SMALL_SIZES = (2, 40)  # of images besides the query's own family


@dataclass(frozen=True)
class Question:
    kind: str  # of made family, or the name of a set of real photos
    family: str  # its folder in the collection. Cross-validation keeps a family together
    grades: dict[str, int]  # by the name of a stored image; all others are OTHER
    data: bytes = field(repr=False)
    stored_name: str | None = None  # in place of `data`


@dataclass(frozen=True)
class Example:
    """The candidates of one search."""

    kind: str
    family: str
    is_absent: bool  # whether the right answers were left out of the collection
    is_light: bool  # whether the large model was left out
    is_small: bool  # whether the collection was
    evidence: Values  # (N, len(NAMES))
    grades: NDArray[np.int64]  # (N,)


def write_families(
    paths: list[Path], folder: Path, count: int, seed: int, report: Reporter
) -> list[Question]:
    """Write the made pictures to store under `folder`."""
    each = OWN_PHOTOS + DISTRACTORS
    if len(paths) < (each + 1) * count:
        raise InvalidInput(
            f"{count} families need {(each + 1) * count} photos, and there are {len(paths)}. "
            "Add photos, or lower --count."
        )
    # A photo that turned up in two families would be a right answer that counts as wrong.
    shuffled = [paths[number] for number in default_rng(seed).permutation(len(paths))]
    shares = list(chunks(shuffled[: each * count], each))
    common = Photos(shuffled[each * count :])

    def make(number: int) -> tuple[str, Family]:
        return family_of(Photos(shares[number][:OWN_PHOTOS]), common, seed, number)

    questions = []
    for number, (kind, family) in enumerate(in_parallel(make, range(count))):
        name = f"{SOURCE}/{kind}-{number}"
        others = Photos(shares[number][OWN_PHOTOS:])
        unrelated = {f"other-{n}.jpg": encoded(others.at(n)) for n in range(DISTRACTORS)}
        (folder / name).mkdir(parents=True)
        for file, data in (family.stored | unrelated).items():
            (folder / name / file).write_bytes(data)
        for query in family.queries:
            grades = {f"{name}/{file}": grade for file, grade in query.grades.items()}
            stored_name = query.stored_name and f"{name}/{query.stored_name}"
            questions.append(Question(kind, name, grades, query.data, stored_name))
        report(Progress("making pictures", number + 1, count))
    return questions


def copy_real_set(source: Path, folder: Path) -> list[Question]:
    """A set has `catalogue/`, `snapshots/PRODUCT/`, and in `truth.json` each snapshot's answers."""
    name = f"{SOURCE}/{source.name}"
    shutil.copytree(source / "catalogue", folder / name)
    truth = json.loads((source / "truth.json").read_text(encoding="utf-8"))
    return [
        Question(
            source.name,
            f"{name}/{Path(snapshot).parent}",
            {f"{name}/{answer}": SAME_THING for answer in answers},
            (source / "snapshots" / snapshot).read_bytes(),
        )
        for snapshot, answers in sorted(truth.items())
    ]


def examples_from(collection: Engine, questions: list[Question], report: Reporter) -> list[Example]:
    """Each is asked with its thing present and absent, with the large model and without."""
    ids = {image.name: image.id for image in collection.images(limit=collection.count(Filter()))}
    examples: list[Example] = []
    done = 0
    for start in range(ROUNDS):
        asker = _Asker(collection, ids, questions[start::ROUNDS])
        for found in in_parallel(asker.ask, questions[start::ROUNDS]):
            examples += found
            done += 1
            report(Progress("searching", done, len(questions)))
    return examples


class _Asker:
    """For one round's questions. They share the absent images, and so one whitening."""

    def __init__(self, collection: Engine, ids: dict[str, int], questions: list[Question]) -> None:
        self._collection = collection
        self._parts: ModelParts = collection.loaded.parts(collection.model)
        self._ids = ids
        self._all = np.sort(list(ids.values()))
        self._absent = [image_id for each in questions for image_id in self._answers(each)]

    def ask(self, question: Question) -> list[Example]:
        queries = self._parts.queries
        if question.stored_name:
            query = queries.of_image(
                self._collection.get(self._ids[question.stored_name]), bulk=True
            )
        else:
            query = queries.of_file(question.data, bulk=True)
        examples = [
            *self._search(question, query, None),
            *self._search(question, query, np.setdiff1d(self._all, self._absent)),
        ]
        rng = default_rng([len(question.data), *self._answers(question)])
        if rng.random() < SMALL_SHARE:
            few = self._small_collection(question, rng)
            examples += self._search(question, query, few, is_small=True)
            absent = np.setdiff1d(few, self._answers(question))
            examples += self._search(question, query, absent, is_small=True)
        return [example for example in examples if len(example.grades)]

    def _answers(self, question: Question) -> list[int]:
        return [self._ids[name] for name, grade in question.grades.items() if grade >= SAME_THING]

    def _small_collection(self, question: Question, rng: np.random.Generator) -> Ids:
        """The question's family, and a few images of its kind."""
        names = list(self._ids)
        family = [self._ids[name] for name in names if name.startswith(f"{question.family}/")]
        kind = [self._ids[name] for name in names if name.startswith(f"{SOURCE}/{question.kind}")]
        others = rng.choice(kind, rng.integers(*SMALL_SIZES))
        return np.unique([*family, *self._answers(question), *others])

    def _search(
        self, question: Question, query: Query, among: Ids | None, *, is_small: bool = False
    ) -> Iterator[Example]:
        searcher = self._parts.searcher
        shown = searcher.shown(SearchOptions(), among)
        grades = {self._ids[name]: grade for name, grade in question.grades.items()}
        examiner = searcher.examiner(query, shown)
        light = examiner.without_large_model().examine(query)
        full = examiner.examine(query)
        if full.large is None:  # the local features settled it
            examiner.look_closer(full, with_large_model=True)
        for findings in light, full:
            ids = candidates(query, [], findings, searcher.neighbours, shown)
            ids = [image_id for image_id in ids if image_id != query.image_id]
            yield Example(
                question.kind,
                question.family,
                is_absent=among is not None and not np.isin(self._answers(question), among).any(),
                is_light=findings is light,
                is_small=is_small,
                evidence=_rows(findings, ids),
                grades=np.array([grades.get(image_id, OTHER) for image_id in ids], np.int64),
            )


def _rows(findings: Findings, ids: list[int]) -> Values:
    found = findings.matching.found
    evidence = findings.evidence({key: found.get(key, Verification()) for key in ids})
    return as_rows(list(evidence.values()))
