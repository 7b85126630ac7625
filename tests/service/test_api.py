"""A real server, over HTTP."""

import io
import json
import struct
import zlib

import pytest
from PIL import Image

from benchmarks.harness.processes import serving, ticnn, wait_for
from tests.support.http import refused
from tests.support.pictures import drawing, encode, jpeg, oriented, view, write


def test_an_upload_finds_its_object(server):
    answer = server.query(view(1, 5), k=4).json()
    assert sorted(r["name"] for r in answer["results"]) == [
        f"photos/ukbench0000{n}.jpg" for n in (4, 5, 6, 7)
    ]
    best = answer["results"][0]
    assert {"id", "name", "score", "distance", "metadata", "thumbnail_url"} <= set(best)
    assert best["distance"] == pytest.approx((2 - 2 * best["score"]) ** 0.5, abs=1e-3)
    assert answer["took_ms"] > 0
    assert server.get(best["thumbnail_url"]).headers["content-type"] == "image/jpeg"
    assert server.get(f"/v1/images/{best['id']}/similar").json()["results"][0]["id"] == best["id"]
    assert server.query(view(1, 5), min_score=1).json()["results"] == []


def test_the_evaluation_route_reports_the_score(server):
    task = server.run("/v1/evaluations", protocol="ukbench", rerank=False)
    result = task["result"]
    assert (result["ns_score"], result["queries"], result["distractors"]) == (4, 12, 2)
    assert server.get("/v1/evaluations").json()["evaluations"][0] == task
    assert "ground truth" in server.run("/v1/evaluations", protocol="holidays")["error"]


def test_the_life_of_an_image(server):
    name = '<b>"é"</b> 100%.jpg'
    created = server.upload(jpeg(30), "file.jpg", name=name, metadata='{"sku": "007", "old": 1}')
    url = created.headers["location"]
    image = created.json()
    assert (created.status_code, image["name"]) == (201, name)
    assert server.query(jpeg(30), filter="sku=007").json()["results"][0]["id"] == image["id"]
    assert server.upload(jpeg(30), "file.jpg", name=name).status_code == 200
    assert refused(server.upload(jpeg(31), "file.jpg", name=name), 409, "replace=true")
    cached = {"If-None-Match": server.get(f"{url}/thumbnail").headers["etag"]}
    assert server.get(f"{url}/thumbnail", headers=cached).status_code == 304

    assert (
        server.upload(jpeg(31), "file.jpg", name=name, replace="true").json()["id"] == image["id"]
    )
    assert server.get(f"{url}/thumbnail", headers=cached).status_code == 200
    original = server.get(f"{url}/file")
    assert original.content == jpeg(31)
    assert original.headers["content-disposition"].endswith("b%3E%20100%25.jpg")
    edited = server.patch(url, json={"metadata": {"old": None, "new": 2.5}}).json()
    assert edited["metadata"] == {"sku": "007", "new": 2.5}
    assert server.get("/v1/images", params={"name": name}).json()["images"] == [edited]

    assert server.delete(url).status_code == 204
    assert refused(server.get(url), 404, "no image")
    assert server.query(jpeg(31), filter="sku=007").json()["results"] == []


@pytest.mark.parametrize("order", ["oldest", "newest"])
def test_paging(server, order):
    ids = []
    params = {"prefix": "photos/", "limit": 7, "order": order}
    for _ in range(2):
        page = server.get("/v1/images", params=params).json()
        ids += [image["id"] for image in page["images"]]
        params["after"] = page["next"]
    assert (ids, page["total"], page["next"]) == (
        sorted(range(1, 15), reverse=order == "newest"),
        14,
        None,
    )


def test_a_batch_keeps_each_answer_with_its_file(server):
    files = [("image", item) for item in (("a", jpeg(21)), ("b", b""), ("c", jpeg(22)))]
    first, bad, last = server.post("/v1/query/batch?k=1", files=files).json()["answers"]
    assert [answer["results"][0]["name"] for answer in (first, last)] == [
        "photos/im1.jpg",
        "photos/im2.jpg",
    ]
    assert (bad["query"], "empty" in bad["error"]) == ("b", True)
    assert refused(server.post("/v1/query/batch", files=files * 2), 413, "at most 3")


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        ({"k": 0}, "'k'"),
        ({"k": "many"}, "'k'"),
        ({"k": 1001}, "limit is 1000"),
        ({"min_score": "nan"}, "min_score"),
        ({"box": "1,2"}, "x0,y0,x1,y1"),
        ({"box": "0,0,999,9"}, "320 x 240"),
        ({"filter": "colour"}, "field=value"),
    ],
)
def test_wrong_parameters(server, params, cause):
    assert refused(server.query(jpeg(0), **params), 422, cause)


def test_wrong_requests(server):
    assert refused(server.query(b"text"), 422, "not an image")
    assert server.query(b"text").json()["error"] == "BadImage"
    assert refused(server.upload(b"", "a.jpg"), 422, "empty")
    assert refused(
        server.query(encode(Image.new("1", (20_000, 20_000)), "PNG")), 413, "300,000,000"
    )
    assert refused(server.post("/v1/query", content=jpeg(0)), 422, "multipart field 'image'")
    assert refused(server.upload(jpeg(0), "a", metadata="{"), 422, "not valid JSON")
    deep = '{"a": ' + "[" * 25_000 + "]" * 25_000 + "}"  # which Python 3.14 parses, and 3.11 not
    assert refused(server.upload(jpeg(0), "a", metadata=deep), 422, "flat")
    assert refused(
        server.upload(jpeg(0), "a", metadata=json.dumps({"a": "x" * 70_000})), 413, "65,536"
    )
    assert refused(server.upload(jpeg(0), "a", name="a\r\nb"), 422, "control character")
    assert refused(server.get(f"/v1/images/{10**30}"), 404, "no image")
    assert refused(server.get("/v1/jobs/99"), 404, "no job")
    assert refused(server.get("/v2"), 404, "/docs")
    assert refused(
        server.post("/v1/evaluations", json={"protocol": "oxford"}), 422, "ukbench, holidays"
    )
    as_json = {"Content-Type": "application/json"}
    for body, cause in (
        ("{", "not valid JSON"),
        (f'{{"metadata": {deep}}}', "flat"),
        ('{"metadata": {"\\ud800": 1}}', "valid Unicode"),
    ):
        assert refused(server.patch("/v1/images/1", content=body, headers=as_json), 422, cause)


def test_a_picture_of_one_very_long_row_is_refused_on_every_route(server):
    # A PNG's size is in its first chunk, whose checksum covers it.
    small = encode(Image.new("1", (8, 1)), "PNG")
    header = b"IHDR" + struct.pack(">II", 140_000_000, 1) + small[24:29]
    png = small[:12] + header + struct.pack(">I", zlib.crc32(header)) + small[33:]
    for route in "/v1/query", "/v1/query?rerank=true", "/v1/detect", "/v1/images":
        assert refused(server.post(route, files={"image": png}), 413, "1,000,000")
    (answer,) = server.post("/v1/query/batch", files={"image": png}).json()["answers"]
    assert "1,000,000" in answer["error"]


def test_jobs_list_bad_files_and_can_be_cancelled(server, home):
    first = server.get("/v1/jobs/1").json()
    assert first["result"]["added"] == 14
    assert [failed["name"] for failed in first["result"]["failed"]] == ["photos/broken.jpg"]
    write(home / "photos/.more", {f"{n}.jpg": jpeg(40) + bytes(n) for n in range(600)})
    running, queued = (
        server.post("/v1/jobs", json={"path": ".more"}).headers["location"] for _ in "ab"
    )
    assert server.delete(queued).json()["status"] == "cancelled"
    wait_for(lambda: (server.get(running).json()["progress"] or {}).get("stage") == "indexing")
    server.delete(running)
    assert server.finished(running)["status"] == "cancelled"
    kept = server.get("/v1/images", params={"prefix": ".more/", "limit": 1000}).json()["images"]
    assert 0 < len(kept) < 600
    for image in kept:
        server.delete(f"/v1/images/{image['id']}")


def test_metrics_and_logs(server):
    response = server.post(
        "/v1/query", files={"image": jpeg(0)}, headers={"X-Request-ID": "trace-7"}
    )
    assert response.headers["x-request-id"] == "trace-7"
    metrics = server.get("/metrics").text
    for stage in ("decode", "embed", "search"):
        assert f'ticnn_stage_seconds_count{{stage="{stage}"}}' in metrics
    assert 'ticnn_requests_total{method="POST",route="/v1/query",status="200"}' in metrics
    entries = [json.loads(line) for line in server.log.read_text().splitlines()]
    (entry,) = (entry for entry in entries if entry.get("request_id") == "trace-7")
    assert (entry["path"], entry["status"]) == ("/v1/query", 200)


def test_an_empty_server_follows_another_process_and_its_reindex(
    tmp_path, small_model, other_model
):
    photos = write(tmp_path / "p", {"a.jpg": 0, "b.jpg": 1})
    with serving(tmp_path / "c", model=small_model) as client:
        empty = client.query(jpeg(0)).json()
        assert (empty["results"], "empty" in empty["warning"]) == ([], True)
        for command, model in (
            (["index", photos], "small"),
            (["reindex", "--model", other_model], "other"),
        ):
            ticnn(*command, collection=tmp_path / "c")
            best = client.query(jpeg(1)).json()["results"][0]
            assert (best["name"], best["score"]) == ("p/b.jpg", pytest.approx(1, abs=1e-4))
            facts = client.get("/v1/collection").json()
            assert (facts["images"], facts["model"]["name"]) == (2, model)


def test_a_preview_is_upright_and_gives_the_full_size(server):
    sideways = oriented(drawing(1, (2000, 1000)), 6, "WEBP")
    response = server.post("/v1/preview", files={"image": sideways})
    assert Image.open(io.BytesIO(response.content)).size == (1600, 800)
    size = response.headers["x-image-width"], response.headers["x-image-height"]
    assert size == ("2000", "1000")
    assert refused(server.post("/v1/preview", files={"image": b"words"}), 422, "not an image")


@pytest.mark.parametrize(("order", "ids"), [("newest", [4, 3, 2, 1]), ("oldest", [2, 3, 4, 5])])
def test_up_to_leaves_later_images_out_of_the_pages(server, order, ids):
    page = server.get("/v1/images", params={"up_to": 5, "order": order, "offset": 1}).json()
    assert [image["id"] for image in page["images"]] == ids
    assert (page["total"] - page["newer"], page["next"]) == (5, None)


def test_a_brief_job_has_its_counts_without_its_lists(server):
    whole = server.get("/v1/jobs/1").json()
    brief = server.get("/v1/jobs/1", params={"brief": True}).json()
    assert (len(whole["result"]["failed"]), brief["result"]["failed"]) == (1, [])
    assert brief["problem_counts"] == {"failed": 1, "warnings": 0, "unmatched_rows": 0}
    assert brief["partial_result"] is None


def test_only_a_finished_evaluation_has_a_report(server):
    failed = server.run("/v1/evaluations", protocol="holidays")
    assert refused(server.get(f"/v1/evaluations/{failed['id']}/report"), 409, "status is failed")
