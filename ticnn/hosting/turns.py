"""Sharing the cores between bulk searches and single ones."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

from indexer.execution.threads import in_parallel, thread_count

Item = TypeVar("Item")
Answer = TypeVar("Answer")
Check = Callable[[], None]  # raises if nobody waits for the answer any more

MOST_RESULTS_AT_ONCE = 100  # a rerank for more than so many counts as bulk work


class Turns:
    """Searches start in order of arrival, a few at a time, so a slow one is not slowed by all.

    Bulk work has a queue of its own, in which it is done a picture at a time on half the cores'
    threads. So two batches alternate, and a single search queues behind neither.
    """

    def __init__(self) -> None:
        self._width = max(1, thread_count() // 2)
        self._bulk = ThreadPoolExecutor(self._width, "ticnn-bulk")
        # More than the cores, since a search may also wait for a database or an original.
        self._single = ThreadPoolExecutor(max(4, 2 * thread_count()), "ticnn-search")

    def close(self) -> None:
        for queue in self._bulk, self._single:
            queue.shutdown(cancel_futures=True)

    def one(self, search: Callable[[], Answer], check: Check, *, is_bulk: bool) -> Answer:
        def search_if_wanted() -> Answer:
            check()
            return search()

        queue = self._bulk if is_bulk else self._single
        return queue.submit(copy_context().run, search_if_wanted).result()

    def each(
        self,
        search: Callable[[Item], Answer],
        items: Sequence[Item],
        check: Check,
        *,
        is_bulk: bool,
    ) -> list[Answer]:
        def in_turn(item: Item) -> Answer:
            return self.one(lambda: search(item), check, is_bulk=is_bulk)

        return list(in_parallel(in_turn, items, self._width if is_bulk else None))
