"""Clients that send or read slowly, against servers that these tests start on loopback."""

import select
import socket
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from starlette.exceptions import HTTPException

from benchmarks.harness.processes import serving, wait_for
from service.api.downloads import requested_range
from tests.support.http import begin_upload, refused
from tests.support.pictures import jpeg, write

LARGE = jpeg(0) + bytes(range(256)) * (20 << 12)  # 20 MiB follow the picture's end
FORM_START = b'--x\r\nContent-Disposition: form-data; name="image"; filename="slow"\r\n\r\n'


@pytest.fixture(scope="module")
def strict(tmp_path_factory, small_model):
    """Image 1 is a large file in a folder, and image 2 a large upload."""
    folder = tmp_path_factory.mktemp("strict")
    photos = write(folder / "photos", {"large.jpg": LARGE})
    limits = {"upload_timeout": 1, "download_timeout": 4, "max_queue": 2, "max_downloads": 12}
    with serving(folder / "c", photos, model=small_model, **limits) as client:
        client.finished("/v1/jobs/1")
        client.upload(LARGE, "upload.jpg")
        yield client


def has_answered(connection):
    return bool(select.select([connection], [], [], 0)[0])


def trickle(connection):
    """Send a byte now and then until the server answers, and give the answer's status."""
    wait_for(lambda: has_answered(connection) or not connection.send(b"x"), 20)
    return int(connection.recv(100).split()[1])


def test_a_trickle_is_cut_off_however_much_it_declares_or_has_sent(strict):
    with begin_upload(strict, length=200 << 20) as connection:
        connection.sendall(FORM_START + bytes(2 << 20))
        assert trickle(connection) == 408


def test_a_steady_upload_may_take_longer_than_the_timeout(strict):
    body = FORM_START + jpeg(1) + bytes(200_000) + b"\r\n--x--\r\n"
    with begin_upload(strict, length=len(body)) as connection:
        for start in range(0, len(body), 10_000):
            connection.sendall(body[start : start + 10_000])
            time.sleep(0.1)
        assert connection.recv(100).split()[1] == b"201"


def test_in_a_full_queue_a_lagging_upload_makes_way_for_a_query(tmp_path, small_model):
    limits = {"max_queue": 2, "upload_timeout": 600}
    with serving(tmp_path / "c", model=small_model, **limits) as server, ExitStack() as stack:
        slow = [stack.enter_context(begin_upload(server)) for _ in range(2)]
        wait_for(lambda: "ticnn_requests_under_way 3.0" in server.get("/metrics").text)
        wait_for(lambda: server.query(jpeg(0)).is_success, 30)
        (dropped,) = select.select(slow, [], [], 10)[0]
        assert dropped.recv(100).split()[1] == b"408"


@pytest.mark.parametrize("image_id", [1, 2])
def test_an_original_comes_whole_or_by_range(strict, image_id):
    def get(**headers):
        named = {name.replace("_", "-"): value for name, value in headers.items()}
        return strict.get(f"/v1/images/{image_id}/file", headers=named)

    whole = get()
    assert (whole.content == LARGE, whole.headers["accept-ranges"]) == (True, "bytes")
    part = get(range="bytes=100-300000", if_range=whole.headers["etag"])
    assert (part.status_code, part.content == LARGE[100:300_001]) == (206, True)
    assert part.headers["content-range"] == f"bytes 100-300000/{len(LARGE)}"
    assert get(range="bytes=0-9", if_range='"an earlier picture"').status_code == 200
    beyond = get(range=f"bytes={len(LARGE)}-")
    assert refused(beyond, 416, "outside")
    assert beyond.headers["content-range"] == f"bytes */{len(LARGE)}"


@given(st.integers(1, 9), st.integers(0, 12), st.integers(0, 12))
def test_a_range_selects_what_a_slice_does(size, first, last):
    positions = range(size)
    for header, expected in (
        (f"bytes={first}-{first + last}", positions[first : first + last + 1]),
        (f"bytes={first}-", positions[first:]),
        (f"bytes=-{last}", positions[::-1][:last][::-1]),
    ):
        if expected:
            assert requested_range(header, size) == expected
        else:
            with pytest.raises(HTTPException, match="416"):
                requested_range(header, size)


@pytest.mark.parametrize("header", ["", "bytes=-", "bytes=5-2", "bytes=0-1,4-5", "lines=1-2"])
def test_other_ranges_get_the_whole_file(header):
    assert requested_range(header, 10) is None


def begin_download(server, image_id):
    """Ask for an original, and read no more than the answer's status."""
    connection = socket.create_connection(("127.0.0.1", server.base_url.port), timeout=30)
    request = f"GET /v1/images/{image_id}/file HTTP/1.1\r\nHost: localhost\r\n\r\n"
    connection.sendall(request.encode())
    assert connection.recv(12) == b"HTTP/1.1 200"
    return connection


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_clients_that_stop_reading_hold_little_and_are_dropped(strict):
    process = Path(f"/proc/{strict.process.pid}")

    def resident():
        return int((process / "statm").read_text().split()[1]) * 4096

    def sockets():
        return sum(path.is_socket() for path in (process / "fd").iterdir())

    strict.query(jpeg(0))
    memory_before = resident()
    sockets_before = sockets()
    with ExitStack() as stack:
        for number in range(12):
            stack.enter_context(begin_download(strict, 1 + number % 2))
        assert resident() - memory_before < 4 * len(LARGE)
        assert strict.query(jpeg(0)).is_success
        wait_for(lambda: sockets() <= sockets_before, 30)
        wait_for(lambda: "ticnn_requests_under_way 1.0" in strict.get("/metrics").text, 30)
        assert strict.get("/v1/images/1/file").content == LARGE


def test_downloads_have_a_limit_of_their_own(tmp_path, small_model):
    with serving(tmp_path / "c", model=small_model, max_queue=1, max_downloads=1) as server:
        server.upload(LARGE, "large.jpg")
        with begin_download(server, 1):
            assert refused(server.get("/v1/images/1/file"), 503, "1 downloads")
            assert server.query(jpeg(0)).is_success
        wait_for(lambda: server.get("/v1/images/1/file").is_success, 10)
