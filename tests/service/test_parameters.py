"""How a search's options reach it, and what a client is told of those that do not."""

import pytest

from benchmarks.harness.processes import serving
from tests.support.http import refused
from tests.support.pictures import jpeg, view


def post(server, route="/v1/query", params=None, **fields):
    return server.post(route, files={"image": view(1, 5)}, data=fields, params=params)


def names(response):
    return [result["name"] for result in response.json()["results"]]


def test_options_may_be_form_fields(server):
    options = {"k": 2, "prefix": "photos/im", "min_score": -1, "box": "0,0,200,200"}
    as_fields = post(server, **options)
    assert names(as_fields) == names(post(server, params=options))
    assert sorted(names(as_fields)) == ["photos/im1.jpg", "photos/im2.jpg"]
    assert "warning" not in as_fields.json()
    assert len(post(server, "/v1/query/batch", k=3).json()["answers"][0]["results"]) == 3
    assert len(names(post(server, k="", filter=""))) == 10
    assert refused(post(server, k=0), 422, "field 'k'")
    assert refused(post(server, "/v1/detect", min_confidence=2), 422, "field 'min_confidence'")


def test_the_url_wins_over_the_form_and_filters_add_up(server):
    both = post(server, params={"k": 1}, k=2)
    assert len(names(both)) == 1
    assert "'k' was ignored" in both.json()["warning"]
    for image_id, size in (1, "large"), (2, "small"):
        server.patch(f"/v1/images/{image_id}", json={"metadata": {"shelf": "a", "size": size}})
    assert len(names(post(server, filter="shelf=a"))) == 2
    assert len(names(post(server, filter=["size=large", "shelf=a"]))) == 1
    assert len(names(post(server, params={"filter": "shelf=a"}, filter="size=large"))) == 1
    assert len(names(post(server, params={"filter": "size=large"}, filter="shelf=a"))) == 1


def test_an_unknown_parameter_is_named(server):
    misspelt = post(server, params={"minscore": 0.5})
    assert len(names(misspelt)) == 10
    assert "'minscore' was ignored. Did you mean 'min_score'?" in misspelt.json()["warning"]
    batch = post(server, "/v1/query/batch", top=1).json()
    assert "'top'" in batch["warning"]
    assert "'top'" in batch["answers"][0]["warning"]
    assert "'box'" in post(server, "/v1/detect", box="0,0,9,9").json()["warning"]
    for route in "/v1/images", "/v1/images/1/similar", "/v1/jobs", "/v1/collection":
        assert "'é\"'" in server.get(route, params={'é"': 1}).json()["warning"]
        assert not server.get(route).json().get("warning")


def test_a_field_that_no_image_has_is_named(server):
    server.patch("/v1/images/3", json={"metadata": {"colour": "red"}})
    for route in "/v1/query", "/v1/detect":
        assert "'color'" in post(server, route, filter="color=red").json()["warning"]
        assert "'color'" in post(server, route, group_by="color").json()["warning"]
        assert "warning" not in post(server, route, filter="colour=blue").json()
    for route in "/v1/images", "/v1/images/1/similar":
        assert "'color'" in server.get(route, params={"filter": "color>=1"}).json()["warning"]


def test_similar_can_leave_the_image_out(server):
    copies = [server.upload(jpeg(60), f"copy{n}").json()["id"] for n in range(3)]
    for image_id in copies:
        found = server.get(f"/v1/images/{image_id}/similar?k=2&exclude_self=true").json()
        assert {result["id"] for result in found["results"]} == set(copies) - {image_id}
    for image_id in copies:
        server.delete(f"/v1/images/{image_id}")


def test_confidence_comes_with_rerank_alone(server):
    assert "confidence" not in server.query(view(1, 5), rerank=False).json()["results"][0]
    reranked = server.query(view(1, 5)).json()["results"]
    confidences = [result["confidence"] for result in reranked]
    assert 0 <= confidences[-1] < 0.5 < confidences[0] <= 1
    sure = server.query(view(1, 5), min_confidence=0.5)
    assert sorted(names(sure)) == [f"photos/ukbench0000{n}.jpg" for n in (4, 5, 6, 7)]


def test_detect_outlines_an_object(server):
    found = server.post("/v1/detect", files={"image": jpeg(21)}).json()
    (only,) = found["objects"]
    assert only["results"][0]["name"] == "photos/im1.jpg"
    assert max(x for x, _ in only["outline"]) == pytest.approx(320, abs=40)
    assert found["took_ms"] > 0
    elsewhere = server.post("/v1/detect?prefix=photos/uk", files={"image": jpeg(21)})
    assert elsewhere.json()["objects"] == []


def test_a_server_may_search_plainly_by_default(server, home):
    own_photos = {"protocol": "transforms", "sample": 1}
    assert server.get("/v1/collection").json()["rerank_by_default"] is True
    started = server.post("/v1/evaluations", json=own_photos)
    assert server.delete(started.headers["location"]).json()["request"]["rerank"] is True
    with serving(home / "collection", rerank="false") as plain:
        assert plain.get("/v1/collection").json()["rerank_by_default"] is False
        for response, reranked in (
            (post(plain), False),
            (plain.get("/v1/images/3/similar"), False),
            (post(plain, params={"rerank": True}), True),
            (post(plain, rerank="true"), True),
        ):
            assert ("confidence" in response.json()["results"][0]) == reranked
        assert plain.post("/v1/evaluations", json=own_photos).json()["request"]["rerank"] is False
