"""What search asks of an index."""

from collections.abc import Callable
from typing import Protocol

from indexer.records import Ids
from indexer.store.descriptors import DescriptorTable
from model.descriptor import Descriptors
from ticnn.types.description import IndexInfo
from ticnn.types.filters import Filter


class Index(Protocol):
    """Each `check` is called now and then during a build, and may raise to stop it."""

    table: DescriptorTable

    def nearest(
        self,
        queries: Descriptors,
        k: int,
        among: Ids | None = None,
        *,
        exact: bool = False,
        keep: Filter = Filter(),
        rough: bool = False,
    ) -> list[Ids]:
        """For each of the queries (Q, D), candidates in no order that include its k nearest.

        `among` and `keep` narrow the search. If fewer than k images are left, all are given.
        With `rough` an index may save time, and give fewer: only very near images must be found.
        """

    def info(self, check: Callable[[], None] = ...) -> IndexInfo:
        """The kind of index in use. It is loaded or built first, if need be."""

    def maintain(self, check: Callable[[], None] = ..., *, unsaved: int = 0) -> None:
        """Build or tune what the collection now needs; searches go on meanwhile."""


def shortlist(k: int) -> int:
    """How many candidates an approximate index gives, to be scored exactly."""
    return 2 * k + 30
