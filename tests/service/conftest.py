import pytest

from benchmarks.harness.processes import serving
from tests.support.page import chromium, watched_page
from tests.support.pictures import view, write


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A folder with `photos`, three groups named like UK-Bench and two distractors."""
    folder = tmp_path_factory.mktemp("home")
    files = {f"ukbench{n:05}.jpg": view(n // 4, n % 4) for n in range(12)}
    write(folder / "photos", files | {"im1.jpg": 21, "im2.jpg": 22, "broken.jpg": b"<html>"})
    return folder


@pytest.fixture(scope="module")
def server(home):
    limits = {"max_body_bytes": 2_000_000, "max_queue": 8, "max_batch": 3, "upload_timeout": 3}
    with serving(home / "collection", home / "photos", **limits) as client:
        assert client.finished("/v1/jobs/1")["status"] == "done"
        yield client


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def page(browser):
    with watched_page(browser) as opened:
        yield opened
