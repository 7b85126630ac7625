"""The contract of the store, which SQLite and PostgreSQL both keep."""

import hashlib
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

from indexer.backends.connecting import open_store
from indexer.records import Content, Origin
from indexer.store import backend
from model.catalogue import load_model
from model.descriptor import describe
from ticnn.types.errors import Busy, Cancelled, ModelChanged
from ticnn.types.filters import Filter
from ticnn.types.metadata import composed


def content(seed):
    descriptor = describe(np.random.default_rng(seed).random((1, 256)))[0]
    return Content(1, f"{seed:064}", 3, 2, "image/jpeg", b"\0thumbnail", descriptor)


def noise(length):
    """Text of four-byte characters, which no compression shortens."""
    return "".join(map(chr, np.random.default_rng(length).integers(0x20000, 0x2A000, length)))


@pytest.fixture
def reopen(place, small_model):
    return lambda: closing(open_store(place, lambda: load_model(small_model)))


@pytest.fixture
def store(reopen):
    with reopen() as opened:
        yield opened


def test_what_goes_in_comes_out(store):
    source = store.sources.register(b"/caf\xe9\0", "café", None)
    origin = Origin(source.id, b"\xff\\x00/a.jpg", 2**62 + 1)
    metadata = {"z": 10**30, "a": 1.0, "tiny": 5e-324, "\0": "\0\1\1\2", "none": None, "on": False}
    image_id = store.edits.put("café/\0?%s$1'", content(0), origin, 1)
    store.edits.set_metadata(image_id, metadata)
    image = store.images.get(image_id)
    assert (image.name, image.origin) == ("café/\0?%s$1'", origin)
    assert repr(image.metadata) == repr(metadata)
    assert store.images.blob("thumbnails", image_id) == b"\0thumbnail"
    stored = store.descriptors(store.models.active()).fetch([image_id, 2**63 - 1])[1]
    assert stored.tobytes() == content(0).descriptor.tobytes()
    assert store.sources.all() == {source.id: source}
    assert store.sources.register(b"/other", "café", None).name == "café-2"
    assert store.sources.register(b"s3://b/moved", "moved", "café").id == source.id


def test_text_of_any_kind_and_length_is_matched_to_the_letter(store):
    long = noise(1023)
    texts = ["a", "A", "a b", "ab", "a_", "a%", "a\\", "a\0", "a\1", "a\1\1", "á", "a\u0301"]
    texts += [f"{long}x", f"{long}y", long[:200], long[:200] + hashlib.sha256().hexdigest()]
    ids = {}
    for text in texts:
        ids[text] = store.edits.put(text, content(0), b"", 1)
        store.edits.set_metadata(ids[text], {"f": text, text: 5})
    assert store.sources.register(b"/", "", long).name == long
    for text in texts:
        assert store.images.named(text).id == ids[text]
        same = [ids[other] for other in texts if composed(other) == composed(text)]
        for condition in f"f={text}", f"{text}>=5":
            assert store.images.ids(Filter.parse([condition])).tolist() == same
        starting = [ids[other] for other in texts if other.startswith(text) or ids[other] in same]
        assert store.images.ids(Filter(prefix=text)).tolist() == starting


def test_a_failed_transaction_leaves_nothing_and_a_snapshot_stands_still(store, reopen):
    def fail():
        with store.transaction():
            store.edits.put("a", content(0), b"", 1)
            raise Cancelled

    with pytest.raises(Cancelled):
        fail()
    with pytest.raises(ModelChanged):
        store.edits.put("a", content(0), b"", 2)
    with reopen() as other, store.snapshot():
        before = store.state()
        other.edits.put("b", content(1), b"", 1)
        assert (store.state(), list(store.images.each())) == (before, [])
    assert [image.name for image in store.images.each()] == ["b"]
    assert store.faults() == []
    # An index steps over the sequence number that the failed transaction may have used up.
    sequence, changed = store.descriptors(store.models.active()).changed_since(before.sequence)
    assert (sequence, changed.tolist()) == (store.state().sequence, [store.images.named("b").id])


def test_a_reader_of_the_log_misses_no_change_of_concurrent_writers(store, reopen):
    """It would if a commit could become visible after one with a later number."""
    table = store.descriptors(store.models.active())
    seen = set()
    sequence = 0

    def write(writer):
        with reopen() as own:
            for turn in range(10):
                with own.transaction():
                    own.edits.put(f"{writer}/{turn}", content(turn), b"", 1)
                    threading.Event().wait(0.003 * writer)
                    own.edits.put("shared", content(turn), b"", 1)

    with ThreadPoolExecutor(4) as pool:
        writers = [pool.submit(write, writer) for writer in range(4)]
        finished = False
        while not finished:
            finished = all(writer.done() for writer in writers)
            sequence, changed = table.changed_since(sequence)
            seen |= {*changed.tolist()}
    assert [writer.result() for writer in writers] == [None] * 4
    assert seen == {image.id for image in store.images.each()}
    assert (len(seen), store.state().images, sequence) == (41, 41, 80)


def test_a_write_inside_a_snapshot_is_refused(store):
    with store.snapshot(), pytest.raises(RuntimeError, match="only reads"):
        store.edits.put("a", content(0), b"", 1)
    with store.transaction(), store.snapshot():
        store.edits.put("b", content(0), b"", 1)
    assert [image.name for image in store.images.each()] == ["b"]


@pytest.mark.parametrize("holder", ["another process", "this process"])
def test_waiting_writers_share_one_deadline_and_readers_go_on(store, reopen, monkeypatch, holder):
    monkeypatch.setattr(backend, "BUSY_SECONDS", 0.5)

    def seconds_until_refused(number):
        time.sleep(0.03 * number)  # so that each has time left when it reaches the database
        started = time.monotonic()
        with pytest.raises(Busy, match="Try again"):
            store.edits.put(str(number), content(0), b"", 1)
        return time.monotonic() - started

    with reopen() as other, ThreadPoolExecutor(9) as pool:
        with (store if holder == "this process" else other).transaction():
            waits = pool.map(seconds_until_refused, range(8))
            assert pool.submit(store.state).result().images == 0
            waits = list(waits)
        # One after another, the last would have waited four seconds.
        assert 0.45 <= min(waits) <= max(waits) < 2
        store.edits.put("after", content(0), b"", 1)
    assert [image.name for image in store.images.each()] == ["after"]


def test_each_collection_has_its_own_cache_folder(store, reopen, new_place, small_model):
    with (
        reopen() as same,
        closing(open_store(new_place(), lambda: load_model(small_model))) as other,
    ):
        folders = [opened.database.cache_directory() for opened in (store, same, other)]
    assert folders[0] == folders[1] != folders[2]


def test_only_its_owner_reports_or_finishes_a_task(store):
    task = store.tasks.add("job", {"paths": ["\udcff"]}, "mine")
    assert not store.tasks.report(task.id, {"done": 1}, "theirs")
    store.tasks.finish(task.id, "done", {}, None, "theirs")
    assert store.tasks.get("job", task.id) == task
    assert store.tasks.report(task.id, {"done": 2}, "mine")
    store.tasks.cancel(task.id)
    assert not store.tasks.report(task.id, {"done": 3}, "mine")
    store.tasks.finish(task.id, "failed", None, "/caf\udce9 is gone", "mine")
    ended = store.tasks.get("job", task.id)
    assert (ended.status, ended.progress) == ("failed", {"done": 2})
    assert ended.error == "/caf\\udce9 is gone"
