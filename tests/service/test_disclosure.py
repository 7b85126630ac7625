"""What a read-only key, a terminal and a neighbouring service must not get or give."""

import io
import json
import re

import pytest
from fastapi.testclient import TestClient
from PIL import ExifTags, Image

import ticnn
from benchmarks.harness.processes import wait_for
from service.api.app import create_app
from service.cli.output import json_text
from service.disclosure import WITHHELD, disclosed, shows_locations
from service.settings import Settings
from service.spreadsheets import write_csv
from tests.support.http import KEY, refused
from tests.support.pictures import drawing, jpeg, write
from ticnn.types.errors import InvalidInput

READER = {"X-API-Key": "reader"}
WRITER = {"X-API-Key": KEY}
SEARCHES = ("/v1/query", "/v1/query/batch", "/v1/detect", "/v1/preview")
# A folder's name, the two coordinates, and two removed images' names.
SECRETS = (b"secluded", b"48.5", b"11.25", b"regretted", b"pruned")


def with_position(seed):
    exif = Image.Exif()
    exif[ExifTags.Base.Model] = "Camera"
    exif[ExifTags.IFD.GPSInfo] = {1: "N", 2: (48, 30, 0), 3: "E", 4: (11, 15, 0)}
    file = io.BytesIO()
    drawing(seed).save(file, "JPEG", exif=exif)
    return file.getvalue()


@pytest.fixture(scope="module")
def served(tmp_path_factory, small_model):
    """Image 1 has a position, the file of 3 is gone, and 5 and 6 are removed."""
    root = tmp_path_factory.mktemp("root")
    home = root / "secluded place"
    files = {"a.jpg": with_position(1), "b.jpg": with_position(1), "c.jpg": 2, "d.jpg": 5}
    files |= {"pruned.jpg": 3, "regretted.jpg": 4, "broken.jpg": b""}
    photos = write(home / "photos", files)
    write(home, {"truth.csv": b"name,group\na.jpg,1\nregretted.jpg,1\nb.jpg,2\nd.jpg,2\n"})
    settings = Settings(api_key=KEY, read_key="reader", roots=[root])
    with (
        ticnn.Collection(home / "collection", model=small_model, warn=False) as collection,
        TestClient(create_app(collection, settings)) as client,
    ):

        def run(route, **body):
            url = client.post(route, json=body, headers=WRITER).headers["location"]
            wait_for(lambda: client.get(url, headers=WRITER).json()["finished_at"])

        run("/v1/jobs", path="secluded place/photos")
        run("/v1/evaluations", protocol="secluded place/truth.csv")
        (photos / "pruned.jpg").unlink()
        run("/v1/jobs", path=str(photos), prune=True)
        run("/v1/jobs", metadata="secluded place/absent.csv")
        run("/v1/evaluations", protocol="folders", queries="secluded place/absent")
        collection.remove("photos/regretted.jpg")
        (photos / "c.jpg").unlink()
        yield client


def every_answer(client, key):
    """Of each route in the schema that reads, for every id there is."""
    for path, operations in client.get("/openapi.json").json()["paths"].items():
        if "get" in operations:
            params = {"text": "a mug"} if path == "/v1/search" else {}
            for url in {re.sub(r"{\w+}", str(number), path) for number in range(1, 7)}:
                yield url, client.get(url, params=params, headers=key)
        if path in SEARCHES:
            yield path, client.post(path, files={"image": jpeg(1)}, headers=key)
        elif path == "/v1/query/vector":
            yield path, client.post(path, json={"vector": [1] * 256}, headers=key)


def secrets_in(response):
    kind = response.headers["content-type"]
    if kind.startswith("image/"):
        exif = Image.open(io.BytesIO(response.content)).getexif()
        return {b"GPS"} if exif.get_ifd(ExifTags.IFD.GPSInfo) else set()
    # Times and scores may hold a coordinate's digits by chance, but not after these.
    starts = {b"48.5": (b'tude":', b'value":'), b"11.25": (b'tude":', b'value":')}
    return {
        secret
        for secret in SECRETS
        if any(start + secret in response.content for start in starts.get(secret, [b""]))
    }


def test_no_route_tells_a_read_key_a_path_a_position_or_a_removed_image(served):
    told_a_writer = set()
    for _, response in every_answer(served, WRITER):
        told_a_writer |= secrets_in(response)
    assert told_a_writer == {*SECRETS, b"GPS"}
    answers = dict(every_answer(served, READER))
    assert {url: found for url, each in answers.items() if (found := secrets_in(each))} == {}
    assert max(each.status_code for each in answers.values()) < 500
    assert answers["/v1/images/1"].json()["file"] == {"camera": "Camera"}
    assert answers["/v1/images/4/file"].content == jpeg(5)
    assert answers["/v1/jobs/1"].json()["result"]["added"] == 6
    assert answers["/v1/evaluations/2"].json()["result"]["queries"] == 4


@pytest.mark.parametrize("condition", ["file.latitude>48", " file.longitude != 1"])
def test_a_read_key_cannot_filter_by_position(served, condition):
    given = {"filter": condition}
    picture = {"image": jpeg(1)}
    for response in (
        served.get("/v1/images", params=given, headers=READER),
        served.get("/v1/images/1/similar", params=given, headers=READER),
        served.get("/v1/images/1/similar?group_by=file.latitude", headers=READER),
        served.get("/v1/search", params=given | {"text": "a mug"}, headers=READER),
        served.post(
            "/v1/query/vector", json={"vector": [1], "filter": [condition]}, headers=READER
        ),
        *(served.post(path, data=given, files=picture, headers=READER) for path in SEARCHES[:3]),
    ):
        assert refused(response, 403, "position")
    assert served.get("/v1/images", params=given, headers=WRITER).json()["total"] >= 2


@pytest.mark.parametrize(
    ("text", "is_withheld"),
    [
        ("Cannot read /srv/my photos/a.jpg.", True),
        ("The file '/docs/a.jpg' is gone.", True),
        (r"Cannot read D:\photos.", True),
        (r"Cannot read \\nas\share.", True),
        ("s3://bucket/key is gone.", True),
        ("There is no route GET /v1/image. /docs lists them.", False),
        ("photos/a.jpg is cut short.", False),
    ],
)
def test_a_message_with_a_path_is_withheld(text, is_withheld):
    token = shows_locations.set(False)
    answer = disclosed({"warning": text, "metadata": {"url": text}})
    shows_locations.reset(token)
    assert answer == {"warning": WITHHELD if is_withheld else text, "metadata": {"url": text}}


def test_a_terminal_gets_no_control_characters():
    name = "a\x1b[2J\x9b1m.jpg"
    pipe = io.StringIO()
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    for file in pipe, terminal:
        write_csv(file, [[name, 1]])
    assert pipe.getvalue() == f"{name},1\r\n"
    assert terminal.getvalue() == "a\\x1b[2J\\x9b1m.jpg,1\r\n"
    assert json_text([name]).isprintable()
    assert json.loads(json_text([name])) == [name]


def test_the_port_that_kubernetes_sets_is_not_taken_for_ours(monkeypatch):
    monkeypatch.setenv("TICNN_PORT", "tcp://ticnn.example:80")
    assert (Settings.load().port, Settings.load(port=81).port) == (8000, 81)
    monkeypatch.setenv("TICNN_PORT", "eighty")
    with pytest.raises(InvalidInput, match="TICNN_PORT"):
        Settings.load()
