"""Keys, origins, roots and limits, against servers that these tests start on loopback."""

from contextlib import ExitStack

import pytest

from benchmarks.harness.processes import serving, ticnn, wait_for
from tests.support.http import begin_upload, refused
from tests.support.pictures import jpeg, write


def status_without_a_body(server, **request):
    with begin_upload(server, **request) as connection:
        return int(connection.recv(100).split()[1])


@pytest.fixture(scope="module")
def keyed(tmp_path_factory, small_model):
    keys = {
        "api_key": "old-key, new-key",
        "read_key": "reader",
        "cors_origins": "https://shop.example",
    }
    with serving(tmp_path_factory.mktemp("keyed") / "c", model=small_model, **keys) as client:
        yield client


def test_keys_are_checked_before_the_body_is_read(keyed):
    assert status_without_a_body(keyed) == 401
    assert status_without_a_body(keyed, extra="X-API-Key: wröng\r\n") == 401
    assert status_without_a_body(keyed, extra="X-API-Key: reader\r\n") == 403


def test_each_listed_key_works_and_none_is_logged(keyed):
    for headers in {"X-API-Key": "old-key"}, {"Authorization": "Bearer new-key"}:
        assert keyed.get("/v1/excluded", headers=headers).is_success
    assert "new-key" not in keyed.log.read_text()


def test_cors_is_for_the_listed_origins(keyed):
    for origin, allowed in ("https://shop.example", True), ("https://other.example", False):
        asked = {
            "Access-Control-Request-Method": "POST",
            "Access-Control-Request-Headers": "x-api-key",
        }
        answer = keyed.options("/v1/query", headers={"Origin": origin, **asked})
        assert (answer.headers.get("access-control-allow-origin") == origin) == allowed


def test_listening_beyond_loopback_needs_a_key(tmp_path):
    refusal = ticnn("serve", "--host", "0.0.0.0", status=2, collection=tmp_path / "c")
    assert "TICNN_API_KEY" in refusal.stderr
    assert not (tmp_path / "c").exists()


def test_a_port_in_use_is_explained(server, tmp_path):
    assert (
        "--port"
        in ticnn("serve", "--port", server.base_url.port, status=2, collection=tmp_path).stderr
    )


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://other.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Host": "rebound.example", "Origin": "http://rebound.example"},
        {"Host": "127.0.0.1.rebound.example"},
    ],
)
def test_without_a_key_other_origins_neither_read_nor_write(server, headers):
    assert refused(server.get("/v1/images/1/thumbnail", headers=headers), 403, "TICNN_")
    assert refused(
        server.post("/v1/images", files={"image": jpeg(0)}, headers=headers), 403, "TICNN_"
    )


def test_the_servers_own_page_is_let_in(server):
    for host in (f"localhost:{server.base_url.port}", "[::1]:8000"):
        assert server.get(
            "/v1/images", headers={"Host": host, "Origin": f"http://{host}"}
        ).is_success


def test_jobs_read_only_under_the_roots(server, home):
    secret = write(home / "photos-private", {"a.jpg": 50, "t.csv": b"name,group\n"})
    inside = write(home / "photos/.links", {"own.jpg": 51})
    (inside / "folder").symlink_to(secret)
    (inside / "file.jpg").symlink_to(secret / "a.jpg")
    for path in (
        secret,
        "../photos-private",
        inside / "folder",
        inside / "file.jpg",
        secret / "absent",
    ):
        assert refused(server.post("/v1/jobs", json={"path": str(path)}), 403, "TICNN_ROOTS")
    table = str(secret / "t.csv")
    assert refused(server.post("/v1/jobs", json={"path": ".", "metadata": table}), 403, "roots")
    assert refused(server.post("/v1/evaluations", json={"protocol": table}), 403, "roots")
    assert refused(server.post("/v1/evaluations", json={"queries": str(secret)}), 403, "roots")
    assert refused(
        server.post("/v1/jobs", json={"path": str(server.base_url)}), 403, "not at a public address"
    )

    result = server.run("/v1/jobs", path=str(inside))["result"]
    assert (result["added"], [f["name"] for f in result["failed"]]) == (
        1,
        [".links/file.jpg", ".links/folder"],
    )
    (image,) = server.get("/v1/images", params={"prefix": ".links/"}).json()["images"]
    (inside / "own.jpg").unlink()
    (inside / "own.jpg").symlink_to(secret / "a.jpg")
    assert refused(server.get(image["file_url"]), 404, "has changed")


def test_a_large_body_is_refused_whether_declared_or_chunked(server):
    assert status_without_a_body(server, length=2_000_001) == 413
    start = b'--x\r\nContent-Disposition: form-data; name="image"; filename="a"\r\n\r\n'
    chunked = server.post(
        "/v1/query",
        content=iter([start, *[bytes(100_000)] * 21]),
        headers={"Content-Type": "multipart/form-data; boundary=x"},
    )
    assert refused(chunked, 413, "2,000,000 bytes")


def test_a_full_queue_answers_503_and_stalled_uploads_time_out(server):
    with ExitStack() as stack:
        stalled = [stack.enter_context(begin_upload(server)) for _ in range(8)]
        wait_for(lambda: "ticnn_requests_under_way 9.0" in server.get("/metrics").text)
        busy = server.query(jpeg(0))
        assert refused(busy, 503, "Try again")
        assert busy.headers["retry-after"]
        assert server.get("/healthz").is_success
        assert {connection.recv(100).split()[1] for connection in stalled} == {b"408"}
    assert server.query(jpeg(0)).is_success
