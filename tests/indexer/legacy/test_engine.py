"""The first release's `Engine` and the functions that took one, by their old paths."""

from contextlib import closing
from dataclasses import replace

import pytest
from indexer.description import describe
from indexer.engine import Engine
from indexer.index.plan import IndexOptions
from indexer.search.feature_cache import FeatureCache
from indexer.upkeep import check
from indexer.uploads import add_upload
from indexer.workshop import Workshop
from model.images import Box

from indexer.evaluation.cases import edited_queries, outside_queries, stored_queries
from indexer.evaluation.run import EvaluationOptions, evaluate
from indexer.execution.progress import silent
from indexer.ingest.job import JobOptions
from indexer.ingest.reindex import reindex
from indexer.ingest.run import index_sources
from indexer.limits import Limits
from indexer.search.rerank import Reranker
from indexer.search.searcher import Searcher
from indexer.search.types import Probe, SearchOptions
from indexer.sources import Folder
from indexer.store.store import Store
from model.catalogue import load_model
from model.runtime import Compute
from tests.support.pictures import jpeg, view, write

RERANK = SearchOptions(k=6, rerank=True)


@pytest.fixture
def engine(tmp_path, small_model):
    with closing(Store(tmp_path / "collection", lambda: load_model(small_model))) as store:
        made = Engine(Workshop(store, Compute(), Limits(), IndexOptions()), store.models.active())
        files = {
            f"{seed}/{number}.jpg": view(seed, number) for seed in range(3) for number in (0, 1)
        }
        assert index_sources(made, [write(tmp_path / "p", files)], JobOptions(), silent).added == 6
        yield made


def verified(searcher, probe):
    (hits,) = searcher.search([probe], RERANK)
    return {hit.image.name for hit in hits if hit.match.verified}


def test_a_searcher_made_by_hand_verifies_each_kind_of_probe(engine):
    shop = engine.shop
    features = FeatureCache(shop.store, shop.decoder, shop.originals)
    searcher = Searcher(shop.store, engine.index, Reranker(features), shop.stages)
    by_hand = Probe(engine.see(jpeg(1))[1], lambda: features.extract(jpeg(1)))
    stored = engine.stored_probe(shop.store.images.named("p/1/0.jpg"))
    boxed = engine.probe(jpeg(1), Box(30, 20, 300, 220))
    for probe in by_hand, stored, boxed, engine.probe(jpeg(1)):
        assert verified(searcher, probe) == {"p/1/0.jpg", "p/1/1.jpg"}
        assert len(probe.matches) == 6
    assert boxed.origin == (30, 20)
    moved = replace(by_hand, origin=(5, 5), matches={})
    assert verified(engine.searcher, moved) == {"p/1/0.jpg", "p/1/1.jpg"}


def test_a_probe_without_features_says_why(engine):
    probe = Probe(engine.see(jpeg(1))[1], lambda: "It has none.")
    (hits,) = engine.searcher.search([probe], RERANK)
    assert {hit.unchecked for hit in hits} == {"It has none."}


def test_evaluations(engine, tmp_path):
    result = evaluate(engine, EvaluationOptions("folders", rerank=True), silent)
    assert (result.queries, result.recall_at_1) == (6, 1)
    outside = Folder(write(tmp_path / "q", {"1/snapshot.jpg": view(1, 3)}))
    sets = stored_queries(engine, "folders"), outside_queries(engine, "folders", outside)
    assert [queries.total for queries in sets] == [6, 1]
    case = next(iter(edited_queries(engine, 1).cases))
    assert len(case.probe().features().points) > 0


def test_uploads_and_upkeep(engine, other_model):
    assert add_upload(engine, jpeg(9), "upload", {"sku": "1"}, False).outcome == "created"
    assert (describe(engine).images, describe(engine).uploads) == (7, 1)
    assert check(engine, silent, originals=True).ok
    new = Engine(engine.shop, engine.shop.store.models.add(load_model(other_model)))
    assert reindex(new, silent, use_thumbnails=False).embedded == 7
    assert describe(new).model.name == "other"
