"""Matching one side against another, keeping that current, and deciding about matches."""

import shutil

import pytest

import ticnn
from benchmarks import matching
from indexer.grouping import batches
from indexer.grouping.candidates import Seeker
from tests.support.pictures import drawing, encode, jpeg, view, write
from ticnn.collection.matches import pairing_of

OURS = {"a.jpg": 1, "b.jpg": 2, "c.jpg": 3}
PARTNER = {"a.jpg": view(1, 2), "b.jpg": 2, "n.jpg": 9}
FIRST = {"a": "held a", "b": "held b", "n": "new"}


@pytest.fixture
def both(place, small_model, tmp_path):
    with ticnn.Collection(place, model=small_model) as collection:
        collection.index([write(tmp_path / "ours", OURS), write(tmp_path / "partner", PARTNER)])
        yield collection


def stem(name):
    return name and name.rpartition("/")[2].removesuffix(".jpg")


def verdicts(matches):
    return {
        stem(each.name): " ".join(filter(None, [each.status, stem(each.match), each.decision]))
        for each in matches
    }


def test_it_is_current_after_either_side_changes(both, tmp_path):
    shutil.rmtree(tmp_path / "ours")
    shutil.rmtree(tmp_path / "partner")
    assert verdicts(both.match("partner", "ours")) == FIRST

    both.add(view(9, 1), "n-elsewhere.jpg")
    assert verdicts(both.match("partner", "ours")) == FIRST
    assert verdicts(both.match("partner"))["n"] == "held n-elsewhere"

    both.index(write(tmp_path / "ours", {"b.jpg": 2, "c.jpg": 3, "n.jpg": view(9, 2)}))
    both.index(write(tmp_path / "partner", PARTNER | {"b.jpg": view(3, 1)}))
    assert verdicts(both.match("partner", "ours")) == {"a": "new", "b": "held c", "n": "held n"}


def test_decisions(both, tmp_path):
    a, b, n = (each.image for each in both.match("partner", "ours"))
    assert both.decide_match(a, "rejected", "partner", "ours").match_image.name == "ours/a.jpg"
    both.decide_match(n, "confirmed", "partner", "ours", match=both.named("ours/c.jpg"))
    both.index(write(tmp_path / "ours", {"d.jpg": 4}))
    decided = FIRST | {"a": "new rejected", "n": "held c confirmed"}
    assert verdicts(both.match("partner", "ours")) == decided

    both.remove(["ours/c.jpg"])
    both.decide_match(a, None, "partner", "ours")
    assert verdicts(both.match("partner", "ours")) == FIRST
    with pytest.raises(ticnn.Conflict, match="no match"):
        both.decide_match(n, "confirmed", "partner", "ours")
    with pytest.raises(ticnn.InvalidInput, match="confirmed, rejected"):
        both.decide_match(b, "yes", "partner", "ours")


def test_it_resumes_and_searches_again_only_where_a_change_is_near(public, tmp_path, monkeypatch):
    ours = {f"{seed}.jpg": encode(drawing(seed, (96, 72))) for seed in range(30, 55)}
    public.index([write(tmp_path / "ours", OURS | ours), write(tmp_path / "partner", PARTNER)])
    monkeypatch.setattr(batches, "BATCH", 1)

    def stop(progress):
        if progress.done:
            raise ticnn.Cancelled

    with pytest.raises(ticnn.Cancelled):
        public.match("partner", progress=stop)
    with pairing_of(public, "partner", None) as pairing:
        assert (pairing.listed().complete, pairing.work(), pairing.work()) == (False, 2, 0)

    far = public.similar(public.named("partner/a.jpg"), 31, rerank=False, prefix="ours/")[-1]
    public.remove(["partner/n.jpg", far.name])
    monkeypatch.setattr(Seeker, "_candidates", lambda *_: pytest.fail("It searched again."))
    assert verdicts(public.match("partner")) == {"a": "held a", "b": "held b"}


def test_the_partners_other_pictures_change_nothing(public, tmp_path):
    own = {"a.jpg": view(1, 2), "n.jpg": view(9, 2)}
    public.index([write(tmp_path / "ours", OURS), write(tmp_path / "one", own)])
    alone = [each.confidence for each in public.match("one", "ours")]
    copies = {f"copy-{n}-{name}": data + bytes(n) for name, data in own.items() for n in (1, 2)}
    public.index(write(tmp_path / "many", own | copies | {"v.jpg": view(1, 1)}))
    found = {stem(each.name): each.confidence for each in public.match("many", "ours")}
    assert [found["a"], found["n"]] == pytest.approx(alone, abs=1e-3)
    assert alone[0] > 0.9 > 0.2 > alone[1]


def test_other_collections_with_other_models(public, other_model, tmp_path):
    public.index(write(tmp_path / "partner", PARTNER))
    public.add_collection("stock", model=other_model)
    with public.sibling("stock") as stock, ticnn.Collection(tmp_path / "far") as far:
        for collection in stock, far:
            collection.index(write(tmp_path / "ours", OURS))
        shutil.rmtree(tmp_path / "partner")
        for against in "stock", "collection:stock", tmp_path / "far", far:
            assert verdicts(public.match("partner", against)) == FIRST
        assert verdicts(stock.match("default", "ours")) == FIRST
    assert verdicts(public.match(tmp_path / "partner"))["a"] == "new"  # the rest is empty


def test_wrong_sides(public, tmp_path):
    public.index(write(tmp_path / "ours", {"a.jpg": jpeg(1)}))
    with pytest.raises(ticnn.InvalidInput, match="the same"):
        public.match("ours", "ours")
    with pytest.raises(ticnn.NotFound, match="The sources are: ours"):
        public.match("ours", tmp_path / "mistyped")
    assert not (tmp_path / "mistyped").exists()


def test_real_photos(data, tmp_path):
    matching.lay_out(data, tmp_path, things=6, distractors=10)
    with ticnn.Collection(tmp_path / "collection") as collection:
        collection.index([tmp_path / "ours", tmp_path / "partner"])
        held, wrongly_held, maybe, _ = matching.counts(matching.matched(collection))
    assert (wrongly_held, held + maybe) == (0, 8)
    assert held >= 7
