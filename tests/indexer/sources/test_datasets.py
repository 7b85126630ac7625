"""Downloads from a loopback server that misbehaves in the usual ways."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from benchmarks.harness.processes import ticnn_json
from indexer.sources.datasets import Download, download
from tests.support.jobs import archive
from tests.support.pictures import jpeg
from ticnn.types.errors import SourceError


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        site = self.server
        start = int(self.headers.get("Range", "bytes=0-")[6:-1]) if site.ranges else 0
        site.starts.append(start)
        body = site.body[start:]
        self.send_response(site.status or (416 if not body else 206 if start else 200))
        if start:
            self.send_header(
                "Content-Range", f"bytes {start}-{len(site.body) - 1}/{len(site.body)}"
            )
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: site.hang_up_after])

    def log_message(self, *_):
        pass


@pytest.fixture
def site(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        members = [(f"full/ukbench0000{n}.jpg", jpeg(n)) for n in range(4)]
        server.body = archive(tmp_path / "served.zip", members).read_bytes()
        server.ranges = True
        server.starts = []
        server.status = None
        server.hang_up_after = None
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.item = Download(f"{server.url}/set.zip", hashlib.md5(server.body).hexdigest())
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_fetch_then_index(site, tmp_path, collection):
    for _ in range(2):
        files = ticnn_json("fetch", "ukbench", "--out", tmp_path / "data", "--mirror", site.url)[
            "files"
        ]
    assert site.starts == [0]
    assert collection.index(files).added == 4


def test_a_dropped_connection_is_resumed(site, tmp_path):
    site.hang_up_after = 9000
    assert download(site.item, tmp_path).read_bytes() == site.body
    assert site.starts == list(range(0, len(site.body), 9000))


@pytest.mark.parametrize(("ranges", "have"), [(True, 5000), (False, 5000), (True, None)])
def test_an_earlier_part_is_used_or_replaced(site, tmp_path, ranges, have):
    site.ranges = ranges
    (tmp_path / "set.zip.part").write_bytes(site.body[:have])
    assert download(site.item, tmp_path).read_bytes() == site.body


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"status": 404}, "404"),
        ({"hang_up_after": 0}, "resume"),
        ({"ranges": False, "hang_up_after": 100}, "resume"),
        ({"body": b"<html>"}, "not a whole zip"),
    ],
)
def test_failures_leave_no_file_under_the_real_name(site, tmp_path, fault, cause):
    vars(site).update(fault)
    with pytest.raises(SourceError, match=cause):
        download(site.item, tmp_path)
    assert not (tmp_path / "set.zip").exists()


def test_a_wrong_checksum(site, tmp_path):
    with pytest.raises(SourceError, match="MD5"):
        download(Download(site.item.url, "0" * 32), tmp_path)
