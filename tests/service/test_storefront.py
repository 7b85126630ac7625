"""What a search key gets, and the search log by API, by `Client` and on the command line."""

import io

import pytest
from PIL import Image

import ticnn
from benchmarks.harness.processes import serving, ticnn_json, wait_for
from benchmarks.harness.processes import ticnn as command
from service.api.audience import MOST_RESULTS
from tests.support.http import KEY, refused
from tests.support.pictures import difference, drawing, jpeg, view
from tests.support.shops import BOOT, DRAFT, UNKNOWN, stock

BOOTS = "/v1/collections/boots"


@pytest.fixture(scope="module")
def home(tmp_path_factory, small_model):
    """The default collection and `boots` hold the same pictures under the same ids."""
    folder = tmp_path_factory.mktemp("shops")
    with ticnn.Collection(folder, model=small_model) as default:
        stock(default)
        default.add_collection("boots", model=small_model)
    return folder


@pytest.fixture(scope="module")
def boots(home):
    with ticnn.Collection(home, name="boots", warn=False) as opened:
        stock(opened)
        yield opened


@pytest.fixture(scope="module")
def server(home, boots):
    settings = {"api_key": KEY, "read_key": "reader", "search_log": True, "max_k": MOST_RESULTS}
    with serving(home, **settings) as client:
        client.search_key = boots.add_key("search", rate_limit=0).key
        yield client


def query(server, photo, key=None, prefix=BOOTS, **params):
    headers = {"X-API-Key": key or server.search_key}
    files = {"image": photo}
    return server.post(f"{prefix}/query", files=files, headers=headers, params=params)


def client(server, key):
    return ticnn.Client(str(server.base_url), key, collection="boots")


def test_a_search_key_gets_only_what_is_public_at_a_bounded_cost(server):
    answer = query(server, jpeg(DRAFT), k=1000)
    results = answer.json()["results"]
    assert sorted(result["item"]["id"] for result in results) == ["boot", "hat"]
    assert [word for word in ("supplier", "shelf", "cost", "Secret") if word in answer.text] == []
    assert query(server, jpeg(DRAFT), KEY, public=True).json()["results"] == results

    assert len(query(server, jpeg(BOOT), filter="price>5", rerank=False).json()["results"]) == 1
    for options, cause in (
        ({"filter": "cost>5"}, "only by"),
        ({"filter": ["price>5"] * 11}, "10 filters"),
        ({"exact": True}, "exact"),
        ({"contains": "supplier"}, "contains"),
        ({"filter": "cost>5", "public": False}, "only by"),
    ):
        assert refused(query(server, jpeg(BOOT), **options), 403, cause)


def test_a_public_picture_needs_no_key_and_its_address_opens_nothing_else(server, boots):
    url = query(server, jpeg(BOOT), rerank=False).json()["results"][0]["thumbnail_url"]
    picture = server.get(url, headers={"Sec-Fetch-Site": "cross-site"})
    assert picture.headers["content-type"] == "image/jpeg"
    shown = Image.open(io.BytesIO(picture.content))
    assert difference(shown, drawing(BOOT).resize(shown.size)) < 6

    folder, _, token = url.rpartition("/")
    signature = token.partition("-")[2]
    for wrong in (
        f"{folder}/2-{signature}",
        f"{folder}/0{token}",
        f"{folder}/{'9' * 30}-{signature}",
        f"{folder}/é",
        f"/v1/pictures/{token}",
        f"/v1/collections/none/pictures/{token}",
    ):
        assert refused(server.get(wrong), 404, "no such picture")

    boot = boots.item("boot")
    boots.put_item("boot", boot.pictures, title=boot.title, price=boot.price, published=False)
    assert refused(server.get(url), 404, "no such picture")
    boots.put_item("boot", boot.pictures, title=boot.title, price=boot.price)
    assert server.get(url).is_success


def test_a_shoppers_feedback_waits_for_the_owner_and_the_photo_stays_private(server, boots):
    with client(server, server.search_key) as shopper, client(server, KEY) as owner:
        owner.clear_searches()
        search_id = shopper.search(view(UNKNOWN, 0)).search_id
        wait_for(lambda: owner.searches().total)
        for hidden in "draft", "sock":
            with pytest.raises(ticnn.NotFound, match=f"no item '{hidden}'"):
                shopper.feedback(search_id, hidden)
        with pytest.raises(ticnn.NotFound, match="no such search"):
            shopper.feedback("0" * 32, "hat")
        assert shopper.feedback(search_id, "hat").status == "waiting"
        (waiting,) = owner.searches("waiting").searches
        assert (waiting.id, waiting.item, boots.item("hat").views) == (search_id, "hat", [])

        assert owner.feedback(search_id, waiting.item).status == "confirmed"
        with pytest.raises(ticnn.Conflict, match="confirmed"):
            shopper.feedback(search_id, "boot")
        best = shopper.search(view(UNKNOWN, 1), log=False)[0]
        assert (best.item.id, best.confidence > 0.5) == ("hat", True)
        assert server.get(best.thumbnail_url).content == boots.thumbnail(best.id)
        assert [best.id] == boots.item("hat").pictures

        (view_id,) = boots.item("hat").views
        tokens = boots.picture_tokens([boots.get(view_id)])
        assert server.get(f"{BOOTS}/pictures/{tokens[view_id]}").status_code == 404
        private = [f"searches/{search_id}/photo", "searches", f"images/{view_id}/similar"]
        private += [f"images/{view_id}{end}" for end in ("", "/thumbnail", "/preview", "/file")]
        for route in [*private, f"images/{view_id}.0/rendering"]:
            for key, status in (KEY, 200), ("reader", 403), (server.search_key, 403):
                answer = server.get(f"{BOOTS}/{route}", headers={"X-API-Key": key})
                assert answer.status_code == status, (route, key)

        with client(server, "reader") as reader:
            assert (reader.item("hat").views, owner.item("hat").views) == ([], [view_id])
            for viewer, seen in (reader, [1, 2, 3]), (owner, [1, 2, 3, view_id]):
                assert [image.id for image in viewer.images()] == seen
                assert viewer.descriptors().ids.tolist() == seen
                assert viewer.count() == len(seen)
            with pytest.raises(ticnn.Forbidden):
                reader.item_page(image=view_id)

        assert owner.search_photo(search_id) == boots.search_photo(search_id)
        assert owner.evaluate("searches").queries == 1
        assert owner.remove_feedback(search_id).status == "open"
        owner.delete_search(search_id)
        assert (owner.searches().total, boots.item("hat").views) == (0, [])


def test_a_batch_and_a_log_that_is_off_record_nothing(server):
    files = [("image", jpeg(BOOT))] * 2
    batch = server.post("/v1/query/batch?rerank=false", files=files, headers={"X-API-Key": KEY})
    assert ["search_id" in answer for answer in batch.json()["answers"]] == [False, False]
    with ticnn.Client(str(server.base_url), KEY) as owner:
        owner.log_searches(False)
        assert "search_id" not in query(server, jpeg(BOOT), KEY, "/v1", rerank=False).json()
        assert (owner.searches().enabled, owner.searches().total) == (False, 0)


def test_the_commands(public, tmp_path):
    stock(public)
    place = {"collection": tmp_path / "collection"}
    assert "The log is on" in command("searches", "--on", **place).stdout
    search_id = public.search(jpeg(UNKNOWN), rerank=False).search_id
    wait_for(lambda: public.searches().total)
    assert "one of these" in command("feedback", search_id, status=2, **place).stderr
    assert ticnn_json("feedback", search_id, "hat", **place)["status"] == "confirmed"
    table = command("searches", "--photos", tmp_path, **place).stdout.splitlines()
    assert (table[1].split()[0], table[1].endswith("confirmed: hat")) == (search_id, True)
    assert (tmp_path / f"{search_id}.jpg").read_bytes() == public.search_photo(search_id)
    assert ticnn_json("searches", "--delete", search_id, **place)["total"] == 0
    assert public.item("hat").views == []
