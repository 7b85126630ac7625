"""Indexing a feed whose pictures each take 100 ms to arrive, against the same pictures on disk."""

import os
import sys
import threading
import time
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.common import arguments, distinct_copies, photos, row, timed
from benchmarks.harness.processes import ticnn_json

DELAY_SECONDS = 0.1


class SlowHandler(SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        time.sleep(DELAY_SECONDS)
        super().do_GET()

    def log_request(self, code="-", size="-"):
        if self.path.endswith(".jpg"):
            self.server.statuses.append(code)


class Shop(ThreadingHTTPServer):
    request_queue_size = 128


@contextmanager
def slow_shop(folder):
    with Shop(("127.0.0.1", 0), partial(SlowHandler, directory=folder)) as server:
        server.statuses = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def write_feed(folder, count):
    """Two pictures for each product. The files are dated back, as a shop's are."""
    lines = [f"p{n // 2},Product {n // 2},9.50,photos/{n}.jpg\n" for n in range(count)]
    (folder / "products.csv").write_text("Handle,Title,Variant Price,Image Src\n" + "".join(lines))
    for path in folder.rglob("*.*"):
        os.utime(path, (1e9, 1e9))


def main():
    given = arguments(__doc__, count={"type": int, "default": 600})
    count = given.count
    shares = []
    with TemporaryDirectory() as scratch, slow_shop(scratch) as shop:
        folder = distinct_copies(photos(given.data), Path(scratch, "photos"), count)
        write_feed(Path(scratch), count)
        url = f"http://127.0.0.1:{shop.server_port}/products.csv"
        row("", "From disk", "From URLs", "Share", "Downloads", "A resync", "Its downloads")
        for flag in ("--light", "--no-local-features"):
            disk, _ = timed(ticnn_json, "index", folder, flag, collection=Path(scratch, f"a{flag}"))
            collection = Path(scratch, f"b{flag}")
            shop.statuses.clear()
            web, first = timed(ticnn_json, "index", url, flag, collection=collection)
            downloads = shop.statuses.count(200)
            again, resync = timed(ticnn_json, "index", url, flag, collection=collection)
            assert first["added"] == resync["unchanged"] == count
            assert resync["added"] == resync["updated"] == resync["items_updated"] == 0
            rates = [f"{count / seconds:.0f}/s" for seconds in (disk, web)]
            repeated = shop.statuses.count(200) - downloads
            row(flag, *rates, f"{disk / web:.0%}", downloads, f"{again:.1f} s", repeated)
            shares.append(disk / web)
    sys.exit(min(shares) < 0.8 and "The target of 80% was missed.")


if __name__ == "__main__":
    main()
