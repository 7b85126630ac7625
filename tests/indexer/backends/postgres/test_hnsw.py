"""pgvector's graph over a real store, filled with clustered vectors."""

from contextlib import closing

import numpy as np
import pytest

from benchmarks.harness.postgres import sql
from indexer.backends.connecting import open_store
from indexer.backends.index_options import IndexOptions
from indexer.maintenance.transfer import copy_collection
from indexer.records import Content
from model.catalogue import load_model
from model.checkpoint import Checkpoint
from model.descriptor import describe
from tests.support.vectors import (
    COUNT,
    VECTORS,
    brute_force,
    check_edits,
    put,
    recall,
    rows,
    search_of,
)
from ticnn.types.errors import Cancelled, InvalidInput

hnsw = pytest.importorskip("indexer.backends.postgres.index", exc_type=ImportError)


@pytest.fixture(scope="module", autouse=True)
def quick_tuning():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(hnsw, "RECALL_QUERIES", 20)
        yield


@pytest.fixture(scope="module")
def template(filled, postgres_server):
    url = postgres_server.database()
    copy_collection(filled, url)
    return url.rpartition("/")[2]


@pytest.fixture
def url(postgres, template):
    return postgres.database(f"TEMPLATE {template}")


@pytest.fixture
def store(url):
    with closing(open_store(url, load_model)) as opened:
        yield opened


def graph_scans(store, search):
    """How often `search` goes through a graph, by the database's own count."""
    query = "SELECT sum(pg_stat_get_xact_numscans(oid)) FROM pg_class WHERE relname ~ '^hnsw_'"
    with store.database.read() as db:
        (before,) = db.execute(query).fetchone()
        search()
        return db.execute(query).fetchone()[0] - before


def graphs(url):
    query = "SELECT indexrelid::regclass::text, indisvalid FROM pg_index"
    return {name: valid for name, valid in sql(url, query) if name.startswith("hnsw")}


def test_adds_deletes_and_filters(store, monkeypatch):
    search = search_of(store)
    info = search.index.info()
    assert (info.type, info.recall_at_10 >= 0.99) == ("pgvector HNSW16", True)
    left = check_edits(store, search)
    assert len(set(rows(search, 0, k=1200))) == 1200  # past the limit of ef_search
    for scan_below in hnsw.SCAN_BELOW, 0:  # then filters go through the graph
        monkeypatch.setattr(hnsw, "SCAN_BELOW", scan_below)
        assert recall(search, [row for row in left if row % 10 == 3], ["tenth=3"]) >= 0.95
        assert rows(search, 0, filters=[f"row={left[7]}"]) == [left[7]]
        assert rows(search, 0, filters=["row=none"]) == []


def test_the_graph_is_used_unless_a_scan_is_asked_for_or_quicker(store):
    search = search_of(store)
    flat = search_of(store, IndexOptions("Flat"))
    searches = [
        (1, lambda: rows(search, 0)),
        (1, lambda: rows(search, 0, filters=["product=5"])),
        (3, lambda: search.index.nearest(VECTORS[:3], 10, np.arange(500, COUNT))),
        (0, lambda: rows(search, 0, filters=["tenth=3"])),
        (0, lambda: rows(search, 0, exact=True)),
        (0, lambda: rows(flat, 0)),
    ]
    assert [graph_scans(store, search) for _, search in searches] == [n for n, _ in searches]
    with pytest.raises(InvalidInput, match="pgvector"):
        search_of(store, IndexOptions("IVF32,SQ8"))


def test_a_filter_that_the_graph_gives_up_on_still_gets_k(url, monkeypatch):
    monkeypatch.setattr(hnsw, "SCAN_BELOW", 0)
    far = brute_force(COUNT, range(COUNT), COUNT)[-12:]
    with closing(open_store(f"{url}?options=-c%20hnsw.max_scan_tuples%3D1", load_model)) as store:
        assert rows(search_of(store), COUNT, filters=["row=" + "|".join(map(str, far))]) == far[:10]


def test_batches_and_groups(store):
    search = search_of(store)
    among = np.arange(2, COUNT, 7)
    for count in 3, 40:
        found = search.searcher.neighbours.nearest(
            VECTORS[COUNT : COUNT + count], 5, among + 1, exact=True
        )
        assert [[hit.image.id - 1 for hit in hits] for hits in found] == [
            brute_force(row, among, 5) for row in range(COUNT, COUNT + count)
        ]
    products = [[row for row in range(9, COUNT) if min(row % 40, 5) == n] for n in range(6)]
    expected = brute_force(COUNT, [brute_force(COUNT, members, 1)[0] for members in products])
    assert rows(search, COUNT, filters=["row>=9"], group_by="product") == expected


def test_an_interrupted_build_is_redone_and_search_is_exact_meanwhile(store, url, monkeypatch):
    def stop():
        raise Cancelled

    monkeypatch.setattr(hnsw, "SCAN_BELOW", 1)
    sql(url, "DROP INDEX hnsw_1_3000; DELETE FROM descriptors WHERE image_id > 200")
    search = search_of(store)
    with closing(open_store(url, load_model)) as reader, reader.snapshot():
        reader.state()  # a build waits for older snapshots, so this one cannot finish first
        with pytest.raises(Cancelled):
            search.index.maintain(stop)
    assert True not in graphs(url).values()
    assert search.index.info().type == "pgvector Flat"
    assert rows(search, COUNT) == brute_force(COUNT, range(200))
    search.index.maintain()
    assert (graphs(url), search.index.info().type) == ({"hnsw_1_200": True}, "pgvector HNSW16")


def test_a_model_of_2048_dimensions_gets_its_own_graph(postgres, small_model, monkeypatch):
    monkeypatch.setattr(hnsw, "SCAN_BELOW", 1)
    url = postgres.database()
    wide = describe(np.random.default_rng(0).random((80, 2048)) ** 8)
    with closing(open_store(url, lambda: load_model(small_model))) as store:
        for half in range(40), range(40, 80):  # the graph is replaced when that doubles it
            put(store, half)
            search_of(store).index.maintain()
        model = store.models.add(Checkpoint("wide", "resnet50", {}))
        for image in store.images.each():
            store.edits.add_descriptor(image, model.generation, wide[image.id - 1])
        index = hnsw.Hnsw(store, model, IndexOptions())
        index.maintain()
        assert graphs(url) == {"hnsw_1_80": True, "hnsw_2_80": True}
        store.models.activate(model.generation)
        index.maintain()
        assert graphs(url) == {"hnsw_2_80": True}
        store.edits.put("new", Content(1, "", 1, 1, "", b"", wide[0]), b"", model.generation)
        assert {1, 81} <= {*index.nearest(wide[:1], 2)[0]}
        assert graph_scans(store, lambda: index.nearest(wide[:1], 2)) == 1
        monkeypatch.setattr(hnsw, "MOST_DIMENSIONS", 2047)
        assert hnsw.Hnsw(store, model, IndexOptions()).info().type == "pgvector Flat"


def test_many_copies_of_one_picture_do_not_hide_nearer_images(store):
    with store.transaction():
        for number in range(700):
            content = Content(1, "copy", 1, 1, "image/jpeg", b"x", VECTORS[0])
            store.edits.put(f"copy {number}", content, b"x", 1)
    index = search_of(store).index
    index.maintain()
    others = np.argsort(-VECTORS[:COUNT] @ VECTORS[0])[1:6]
    queries = VECTORS[others] + 0.95 * VECTORS[0]
    for row, found in zip(others, index.nearest(queries, 10), strict=True):
        assert row + 1 in found
