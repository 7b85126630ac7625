"""Searching a collection, and measuring how well that works."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, SupportsIndex

from indexer.evaluation.run import EvaluationOptions
from indexer.search.types import Hit
from indexer.tasks.queue import EVALUATION
from model.imaging import Box
from ticnn.arguments import PathLike, corners, expanded, filter_texts, whole_number
from ticnn.collection.base import Base, fields_for, image_values
from ticnn.keywords import refuse_unknown
from ticnn.pictures import Picture
from ticnn.searches import Searches, SearchKind, Subject
from ticnn.types.environment import evaluation_rerank
from ticnn.types.evaluation import Evaluation
from ticnn.types.filters import Filter
from ticnn.types.progress import Reporter, silent
from ticnn.types.results import Result, Results
from ticnn.types.search_options import SearchOptions, parameters


class Searching(Base, Searches):
    def preview_query(self, query: Picture) -> tuple[bytes, tuple[int, int]]:
        """A picture as a search sees it: an upright JPEG, and the picture's full size."""
        return self._engine.preview_file(self._bytes(query))

    def evaluate(
        self,
        protocol: PathLike = "ukbench",
        *,
        rerank: bool | None = None,
        exact: bool = False,
        queries: PathLike | None = None,
        sample: SupportsIndex = EvaluationOptions.sample,
        model: str | None = None,
        record: bool = False,
        progress: Reporter | None = None,
    ) -> Evaluation:
        """Score the search by a protocol, or by the ground truth in a .csv or .pkl file.

        The protocols are `ukbench`, `holidays`, `folders`, `transforms` and `searches`.

        Unless `rerank` says otherwise, a published protocol measures the paper's method, and any
        other what `search` does. `queries` is a folder of photos from outside the collection.
        `sample` is the number of images that `transforms` edits. With `record`, a server lists
        the result among its evaluations.
        """
        options = EvaluationOptions(
            protocol=expanded(protocol),
            rerank=evaluation_rerank(rerank, self._rerank),
            exact=bool(exact),
            queries=None if queries is None else Path(expanded(queries)),
            sample=whole_number(sample, "sample"),
            model=model,
        )
        result = self._engine.evaluate(options, progress or silent)
        if record:
            request = {"protocol": options.protocol, "rerank": options.reranks, "exact": exact}
            self._engine.tasks.record(EVALUATION, request, result)
        return result

    def _find(self, kind: SearchKind, subject: Subject, /, **options: Any) -> Results:
        hits, warning = self._search(self._engine.search, kind, subject, options)
        return self._results(hits, warning)

    def _search(
        self,
        find: Callable[..., list[Any]],
        kind: SearchKind,
        subject: Subject,
        given: dict[str, Any],
    ) -> tuple[list[Any], str | None]:
        """What the indexer finds, and a warning if that may not mean what it seems to."""
        refuse_unknown(given, parameters(kind.verb))
        box = given.pop("box", None)
        region = {} if box is None else {"box": Box(*corners(box))}
        if not isinstance(given.get("filter"), Filter):
            given["filter"] = filter_texts(given.get("filter"))
        if kind.verb in ("text", "vector"):  # there is no picture to verify
            given["rerank"] = False
        elif "rerank" in given and given["rerank"] is None:
            given["rerank"] = self._rerank
        options = SearchOptions.of(**given)

        notes: list[str] = []
        found = find(subject, options, warn=notes.append, **region)
        if options.filter.public:  # a warning might quote a private field
            return found, None
        if found or self._engine.count():
            keep = options.filter
            notes += self._engine.filter_warnings(keep, options.group_by, found=bool(found))
        else:
            # A program may have mistyped the place. A server's clients are not told it.
            where = f" in {self._place}" if self._warns else ""
            remedy = "Add pictures with `ticnn index FOLDER`, index() or POST /v1/images."
            notes.append(f"The collection{where} is empty. {remedy}")
        return found, self._warn(notes)

    def _results(self, hits: Iterable[Hit], warning: str | None = None) -> Results:
        results = (_result(hit, self.name)._shown_by(self.thumbnail) for hit in hits)
        return Results(results, warning)


def _result(hit: Hit, collection: str) -> Result:
    match = vars(hit.match) if hit.match else {}
    rounded = {"score": round(hit.score, 6), "distance": round(hit.distance, 6)}
    item = {"item": hit.item and hit.item.as_item()}
    values = vars(hit) | match | image_values(hit.image, collection) | rounded | item
    return Result(**fields_for(Result, values))
