"""Spreading a stream of work over threads."""

import os
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from functools import cache
from itertools import islice
from typing import TypeVar

from model.runtime import cores

Item = TypeVar("Item")
Result = TypeVar("Result")

CHUNK_BYTES = 32 << 20


def thread_count() -> int:
    return min(cores(), 32)


def read_ahead_bytes() -> int:
    """How much of their files the workers of one job may hold: 128 to 512 MiB."""
    return max(thread_count(), 8) * (16 << 20)


def in_parallel(
    work: Callable[[Item], Result],
    items: Iterable[Item],
    threads: int | None = None,
    *,
    size: Callable[[Item], int] = lambda _: 0,
) -> Generator[Result, None, None]:
    """Results in order. Only a few items are taken ahead, so memory stays flat.

    `size` gives the bytes that an item holds until its result is used. No further item is taken
    while those under way hold more than `read_ahead_bytes()`.
    """
    threads = threads or thread_count()
    max_bytes = read_ahead_bytes()
    pool = ThreadPoolExecutor(threads, thread_name_prefix="ticnn-worker")
    running: deque[Future[Result]] = deque()
    sizes: deque[int] = deque()
    try:
        for item in items:
            running.append(pool.submit(work, item))
            sizes.append(size(item))
            while len(running) >= 2 * threads or sum(sizes) > max_bytes:
                sizes.popleft()
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def wait_for(future: Future[Result], check: Callable[[], None]) -> Result:
    """Call `check` twice a second meanwhile. It may raise, to stop the waiting."""
    while not wait([future], timeout=0.5).done:
        check()
    return future.result()


def with_idle_cores(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """For the short steps of a search. The caller works, and shared helpers join in if free.

    So a lone search has every core, and many searches at once start no further threads.
    """
    waiting = deque(enumerate(items))
    results: dict[int, Result] = {}

    def drain() -> None:
        while True:
            try:
                number, item = waiting.popleft()
            except IndexError:
                return
            results[number] = work(item)

    helpers = [_helpers().submit(drain) for _ in range(min(len(items), thread_count()) - 1)]
    try:
        drain()
    finally:
        waiting.clear()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    return [results[number] for number in range(len(items))]


@cache
def _helpers() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(max(thread_count() - 1, 1), thread_name_prefix="ticnn-helper")


def chunks(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    remaining = iter(items)
    return iter(lambda: list(islice(remaining, size)), [])


def timed_chunks(
    items: Iterable[Item], size: int, seconds: float, count: Callable[[Item], int] = lambda _: 1
) -> Iterator[list[Item]]:
    """Chunks for commits: each ends when it counts `size`, or has been open for `seconds`."""
    chunk: list[Item] = []
    counted = 0
    since = time.monotonic()
    for item in items:
        chunk.append(item)
        counted += count(item)
        if counted >= size or time.monotonic() - since > seconds:
            yield chunk
            chunk = []
            counted = 0
            since = time.monotonic()
    if chunk:
        yield chunk


def chunks_by_bytes(
    items: Iterable[Item], count: int, size: Callable[[Item], int], threads: int
) -> Iterator[list[Item]]:
    """Chunks of `count` items, or fewer if two for each thread would not fit the read-ahead."""
    max_bytes = min(read_ahead_bytes() // (2 * threads), CHUNK_BYTES)
    chunk: list[Item] = []
    for item in items:
        chunk.append(item)
        if len(chunk) == count or sum(map(size, chunk)) >= max_bytes:
            yield chunk
            chunk = []
    if chunk:
        yield chunk


def give_way() -> None:
    """Let queries go before this thread and those it starts. Only Linux ranks single threads."""
    if sys.platform == "linux":
        with suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), 10)
