"""The search log and feedback, on both backends."""

import io
import threading
import time
from contextlib import contextmanager

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import ticnn
from benchmarks.harness.processes import wait_for
from indexer.catalogue import search_log
from indexer.evaluation.thresholds import CONFIDENCES, Answers, suggested_threshold
from indexer.store import searches
from tests.support.pictures import difference, drawing, encode, jpeg, view, write
from tests.support.shops import BOOT, HAT, UNKNOWN, stock


@pytest.fixture(autouse=True)
def without_hurry(monkeypatch):
    """So that a slow machine gives the same log."""
    monkeypatch.setattr(search_log, "PATIENCE", 60)
    monkeypatch.setattr("ticnn.collection.feedback.GROUPING_SECONDS", 60)


@pytest.fixture
def shop(place, small_model):
    with ticnn.Collection(place, model=small_model, warn=False) as opened:
        stock(opened)
        opened.log_searches()
        yield opened


def asked(shop, photo, **options):
    return shop.search(photo, **{"k": 2} | options).search_id


def listed(shop, *only, **options):
    return [search.id for search in shop.searches(*only, **options).searches]


@contextmanager
def days_later(days):
    now = time.time
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(time, "time", lambda: now() + days * 24 * 3600)
        yield


def stored_photos(shop):
    with shop._engine.store.database.read() as db:
        return db.execute("SELECT count(*) FROM search_photos").fetchone()[0]


def test_the_log_is_off_until_the_switch_or_the_setting_says(public, tmp_path, monkeypatch):
    def logs(setting):
        monkeypatch.setenv("TICNN_SEARCH_LOG", setting)
        with ticnn.Collection(tmp_path / "collection", warn=False) as reopened:
            assert asked(reopened, jpeg(BOOT), log=False) is None
            return asked(reopened, jpeg(BOOT)) is not None

    settings = "", "true", "false"
    assert list(map(logs, settings)) == [False, True, False]
    public.log_searches()
    assert list(map(logs, settings)) == [True, True, False]
    public.log_searches(False)
    assert list(map(logs, settings)) == [False, False, False]
    assert stored_photos(public) == 3

    with ticnn.Collection(tmp_path / "collection") as forbidden:
        with pytest.raises(ticnn.Conflict, match="TICNN_SEARCH_LOG"):
            forbidden.log_searches()
        with pytest.raises(ticnn.InvalidInput, match="not logged"):
            forbidden.feedback(None, "boot")


def test_a_photo_is_kept_reduced_upright_and_without_what_its_file_says(public):
    public.log_searches()
    upright = drawing(BOOT, (1600, 1200))
    exif = Image.Exif()
    exif.update({0x0112: 6, 0x013B: "private name"})
    sideways = upright.transpose(Image.Transpose.ROTATE_90)
    file = encode(sideways, exif=exif.tobytes(), comment=b"private", xmp=b"<x>private</x>")

    kept = public.search_photo(asked(public, file))
    assert b"private" not in kept
    assert not Image.open(io.BytesIO(kept)).getexif()
    assert difference(Image.open(io.BytesIO(kept)), upright.resize((800, 600))) < 4
    cropped = public.search_photo(asked(public, file, box=(0, 0, 300, 500)))
    assert difference(Image.open(io.BytesIO(cropped)), upright.crop((0, 0, 300, 500))) < 4


def test_searches_expire_and_are_bounded_but_confirmed_ones_stay(shop, monkeypatch):
    confirmed, old = (asked(shop, jpeg(UNKNOWN), rerank=False) for _ in range(2))
    shop.feedback(confirmed, "hat")
    with days_later(29):
        assert len(listed(shop)) == 2
    with days_later(31):
        with pytest.raises(ticnn.NotFound, match="30 days"):
            shop.search_photo(old)
        shop.forget_old_searches()
    assert (listed(shop), stored_photos(shop)) == ([confirmed], 1)

    monkeypatch.setattr(searches, "MOST_SEARCHES", 3)
    later = [asked(shop, jpeg(BOOT), rerank=False) for _ in range(5)]
    assert listed(shop) == [*later[:1:-1], confirmed]
    monkeypatch.setattr(searches, "MOST_BYTES", 2 * len(shop.search_photo(later[-1])))
    assert listed(shop) == [*later[:2:-1], confirmed]
    assert (shop.clear_searches(), listed(shop)) == (2, [confirmed])

    with days_later(31):
        shop.remove_feedback(confirmed)
    assert (stored_photos(shop), shop.count()) == (0, 3)


def test_a_search_is_answered_whatever_happens_to_the_log(public, monkeypatch, caplog):
    stock(public)
    public.log_searches()
    monkeypatch.setattr(search_log, "PATIENCE", 0.01)
    public.search(jpeg(BOOT), rerank=False, log=False)
    answers = []
    with public._engine.store.transaction():  # another writer, which outlasts the search
        search = threading.Thread(target=lambda: answers.append(public.search(jpeg(BOOT))))
        search.start()
        search.join(20)
        assert answers[0][0].item.id == "boot"
    wait_for(lambda: listed(public) == [answers[0].search_id])

    monkeypatch.setattr(search_log, "PATIENCE", 60)
    with public._engine.store.database.write() as db:
        db.execute("DROP TABLE search_photos")
    results = public.search(jpeg(BOOT), rerank=False)
    assert (results[0].item.id, results.search_id) == ("boot", None)
    assert "was not logged" in caplog.text


def test_misses_come_first_and_repeated_ones_are_grouped(shop):
    visits = ["anna", "ben", "ben", None]
    repeated = [asked(shop, view(UNKNOWN, n), visit=visit) for n, visit in enumerate(visits)]
    single = asked(shop, jpeg(9))
    found = asked(shop, view(BOOT, 1))

    assert listed(shop) == [*repeated[::-1], single, found]
    page = shop.searches(grouped=True)
    assert [(each.id, each.people, each.group_size, each.miss) for each in page.searches] == [
        (repeated[-1], 3, 4, True),
        (single, 1, 1, True),
        (found, 1, 1, False),
    ]
    assert (page.total, page.ungrouped, page.counts["misses"]) == (3, 0, 5)
    assert page.searches[2].results[0].title == "Boot"
    assert listed(shop, group=page.searches[0].group, limit=2, offset=1) == repeated[2:0:-1]

    shop.delete_search(repeated[0])
    shop.feedback(repeated[3], "hat")
    assert [each.people for each in shop.searches("misses", grouped=True).searches] == [1, 1]


def test_a_confirmed_photo_is_a_hidden_view_that_follows_its_item(shop):
    def first():
        best = shop.public().search(view(UNKNOWN, 2), log=False)[0]
        return best.confidence > 0.5 and (best.item.title, best.id)

    boot, hat = (shop.item(name).pictures[0] for name in ("boot", "hat"))
    search_id = asked(shop, view(UNKNOWN, 0))
    assert not first()
    for _ in range(2):
        assert shop.feedback(search_id, "boot").status == "confirmed"
    assert (first(), shop.count(), listed(shop, "misses")) == (("Boot", boot), 4, [])

    shop.feedback(search_id, "hat")
    shop.put_item("hat", [hat], title="Cap")
    assert (first(), shop.item("boot").views) == (("Cap", hat), [])
    with pytest.raises(ticnn.NotFound, match="sock"):
        shop.feedback(search_id, "sock")
    shop._engine.store.item_edits.rename("hat", "cap")
    assert shop.searches().searches[0].item == "cap"

    shop.remove_feedback(search_id)
    assert (first(), shop.count(), listed(shop, "misses")) == (False, 3, [search_id])
    shop.feedback(search_id, "boot")
    shop.delete_search(search_id)
    assert (shop.count(), stored_photos(shop)) == (3, 0)
    shop.feedback(asked(shop, view(UNKNOWN, 0), rerank=False), "boot")
    shop.remove_item("boot")
    assert (shop.count(), stored_photos(shop), shop.check().problems) == (3, 0, [])


def test_a_view_is_never_taken_for_a_picture_of_the_catalogue(shop, tmp_path):
    shop.index(write(tmp_path / "more", {"a/1.jpg": 5, "a/2.jpg": 6}))
    for _ in range(2):  # copies of each other, and of the boot's picture
        shop.feedback(asked(shop, jpeg(BOOT), rerank=False), "boot")
    views = shop.item("boot").views
    with pytest.raises(ticnn.InvalidInput, match="shopper's photo"):
        shop.put_item("hat", views[:1])

    evaluation = shop.evaluate("folders", rerank=False)
    found = [
        evaluation,
        shop.search(jpeg(BOOT), by_item=False),
        shop.similar(shop.item("boot").pictures[0]),
        shop.detect(jpeg(BOOT)),
        shop.duplicates(),
        shop.groups(),
        shop.match("default", "more"),
    ]
    assert [each for each in found if "searches/" in repr(each)] == []
    assert evaluation.queries + evaluation.distractors <= shop.count() - len(views)


def test_an_evaluation_leaves_out_each_view_that_gives_the_answer_away(tmp_path, request):
    shop = ticnn.Collection(tmp_path, warn=False)  # to the small model, a crop is a copy
    request.addfinalizer(shop.close)
    stock(shop)
    shop.log_searches()

    def confirm(photo, item, **options):
        shop.feedback(asked(shop, photo, rerank=False, **options), item)

    def answered():
        """The share of the searches with a likely result."""
        result = shop.evaluate("searches")
        return result, {row.value: row for row in result.thresholds}[0.5].answered

    with pytest.raises(ticnn.Conflict, match="No search has been confirmed"):
        shop.evaluate("searches")
    confirm(view(UNKNOWN, 0), "hat", visit="anna")
    confirm(view(UNKNOWN, 0), "hat")  # the same photo again
    confirm(jpeg(9), "boot", visit="ben")
    confirm(jpeg(9), "boot", visit="ben", box=(0, 0, 220, 200))  # another crop of his
    assert answered()[1] == 0

    confirm(view(9, 5), "boot", box=(0, 30, 200, 200))
    confirm(view(HAT, 1), "hat")
    confirm(jpeg(10), None)
    result, share = answered()
    assert share == pytest.approx(4 / 6, abs=1e-3)
    assert (result.queries, result.absent_queries) == (6, 1)
    assert result.recall_at_1 >= share
    assert result.suggested_threshold in CONFIDENCES
    assert not any(query.thumbnail for query in result.worst_queries)


@given(st.sampled_from(CONFIDENCES), st.lists(st.floats(0, 1)))
def test_a_threshold_that_parts_right_from_wrong_is_found(parting, values):
    queries = [Answers([value], [value >= parting], absent=False) for value in values]
    suggested = suggested_threshold(queries, CONFIDENCES)
    assert [value >= suggested for value in values] == [value >= parting for value in values]
    assert abs(suggested - 0.5) <= abs(parting - 0.5)
