"""Random histories of a collection against a dictionary and brute force."""

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from indexer.backends.index_options import IndexOptions
from indexer.engine import Engine
from model.catalogue import load_model
from model.runtime import Compute
from tests.support.pictures import jpeg, pixels
from ticnn.types.errors import Conflict
from ticnn.types.filters import Filter
from ticnn.types.job_options import JobOptions
from ticnn.types.search_options import SearchOptions

NAMES = st.sampled_from("abcdef")
SEEDS = st.integers(0, 7)
COLOURS = st.sampled_from(["red", "blue"])
HANDLES = st.integers(0, 1)


@pytest.mark.parametrize(
    ("new_place", "factory", "examples"),
    [("sqlite", None, 8), ("sqlite", "HNSW8", 8), ("postgresql", None, 3)],
    indirect=["new_place"],
)
def test_any_history(new_place, small_model, factory, examples):
    model = load_model(small_model)
    descriptors = Compute().open(model).embed(pixels(map(jpeg, range(8)), 64))

    class History(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.place = new_place()
            self.handles = [self.open(), self.open()]
            self.expected = {}
            self.last_id = 0
            self.handles[0].index([], JobOptions(local_features=False))

        def open(self):
            return Engine(self.place, model=model, index=IndexOptions(factory))

        def teardown(self):
            for handle in self.handles:
                handle.close()

        @rule(who=HANDLES, name=NAMES, seed=SEEDS, colour=COLOURS, replace=st.booleans())
        def add(self, who, name, seed, colour, replace):
            old = self.expected.get(name)
            arguments = jpeg(seed), name, {"colour": colour}
            if old and old[1] != seed and not replace:
                with pytest.raises(Conflict):
                    self.handles[who].add(*arguments)
                return
            image = self.handles[who].add(*arguments, replace=replace).image
            assert image.id == (old[0] if old else self.last_id + 1)
            self.last_id = max(self.last_id, image.id)
            if replace or not old:
                self.expected[name] = image.id, seed, colour

        @rule(who=HANDLES, name=NAMES)
        def delete(self, who, name):
            if name in self.expected:
                self.handles[who].delete(self.expected.pop(name)[0])

        @rule(who=HANDLES, save=st.booleans())
        def reopen(self, who, save):
            if save:
                self.handles[who].maintain()
            self.handles[who].close()
            self.handles[who] = self.open()

        @rule(who=HANDLES, seed=SEEDS, k=st.integers(1, 8), colour=st.none() | COLOURS)
        def search(self, who, seed, k, colour):
            keep = Filter.parse([f"colour={colour}"] if colour else [])
            scores = {
                name: descriptors[own] @ descriptors[seed]
                for name, (_, own, own_colour) in self.expected.items()
                if colour in (None, own_colour)
            }
            hits = self.handles[who].search(jpeg(seed), SearchOptions(k, rerank=False, filter=keep))
            assert len({hit.image.id for hit in hits}) == len(hits)
            best = np.sort(list(scores.values()))[::-1][:k]
            assert [hit.score for hit in hits] == pytest.approx(best, abs=1e-4)
            assert [scores[hit.image.name] for hit in hits] == pytest.approx(best, abs=1e-4)

        @invariant()
        def counts_agree(self):
            assert [handle.count() for handle in self.handles] == [len(self.expected)] * 2

    run_state_machine_as_test(
        History, settings=settings(max_examples=examples, stateful_step_count=40)
    )
