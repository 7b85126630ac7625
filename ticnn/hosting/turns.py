"""Sharing the cores between bulk searches and single ones."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from indexer.execution.threads import in_parallel, thread_count

Item = TypeVar("Item")
Answer = TypeVar("Answer")
Check = Callable[[], None]  # raises if nobody waits for the answer any more

MOST_RESULTS_AT_ONCE = 100  # a rerank for more than so many counts as bulk work


class Turns:
    """Bulk work is done a picture at a time, in order of arrival, on half the cores' threads.

    So two batches alternate, and a single search, which takes no turn, queues behind neither.
    """

    def __init__(self) -> None:
        self._width = max(1, thread_count() // 2)
        self._bulk = ThreadPoolExecutor(self._width, "ticnn-bulk")

    def close(self) -> None:
        self._bulk.shutdown(cancel_futures=True)

    def one(self, search: Callable[[], Answer], check: Check, *, is_bulk: bool) -> Answer:
        def search_if_wanted() -> Answer:
            check()
            return search()

        return self._bulk.submit(search_if_wanted).result() if is_bulk else search_if_wanted()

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
