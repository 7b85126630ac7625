"""Groups and matches over the API, through `Client` and on the command line."""

import csv
import io

import pytest

import ticnn
from benchmarks.harness.processes import ticnn as run
from benchmarks.harness.processes import ticnn_json
from tests.support.hosting import hosted
from tests.support.http import KEY, refused
from tests.support.pictures import view, write

SIDES = {"source": "partner", "against": "ours"}
HOSTILE = "=<img src=x>.jpg"


@pytest.fixture(scope="module")
def folder(tmp_path_factory, small_model):
    home = tmp_path_factory.mktemp("comparing")
    ours = write(home / "ours", {"a.jpg": 1, "b.jpg": 2})
    partner = write(home / "partner", {HOSTILE: view(1, 2), "n.jpg": 9})
    with ticnn.Collection(home / "c", model=small_model) as collection:
        collection.index([ours, partner])
        collection.update_metadata(collection.named("ours/a.jpg"), {"sku": "=1+1"})
        given = {"status": "<b>sold", "tags": ["x", "y"]}
        collection.update_metadata(collection.named(f"partner/{HOSTILE}"), given)
        collection.add_collection("theirs")
        with collection.sibling("theirs") as theirs:
            theirs.add(view(2, 1), "b.jpg")
    return home / "c"


@pytest.fixture(scope="module")
def server(folder):
    with hosted(folder, api_key=KEY, read_key="reader") as client:
        yield client


@pytest.fixture(scope="module")
def remote(server):
    with ticnn.Client(str(server.base_url), KEY) as client:
        yield client


def test_matching_as_a_job_and_its_exports(server, remote):
    assert not server.get("/v1/matches", params=SIDES | {"seconds": 0}).json()["complete"]
    assert remote.start_matching(**SIDES).wait() == {"examined": 2}
    held, new = remote.match(**SIDES)
    assert (held.status, held.match, new.status, new.match) == ("held", "ours/a.jpg", "new", None)
    assert remote.decide_match(held.image, "confirmed", **SIDES).decision == "confirmed"

    reader = {"params": SIDES, "headers": {"X-API-Key": "reader"}}
    text = server.get("/v1/matches/list", **reader).content.decode("utf-8-sig")
    row = next(csv.DictReader(io.StringIO(text)))
    assert float(row.pop("confidence")) > 0.9
    assert row == {
        "name": f"partner/{HOSTILE}",
        "status": "held",
        "match": "ours/a.jpg",
        "decision": "confirmed",
        "location": "",
        "match_location": "",
        "source.status": "<b>sold",
        "tags": "x|y",
        "match.sku": "'=1+1",
    }
    report = server.get("/v1/matches/report", **reader).text
    assert (report.count("<img"), report.count("data:image/jpeg")) == (3, 3)
    assert "confirmed" in report
    assert "<b>" not in report
    assert refused(server.post("/v1/matches", json=SIDES, headers=reader["headers"]), 403, "read")
    remote.decide_match(held.image, None, **SIDES)


def test_a_side_is_a_source_or_a_collection_that_the_key_covers(server, remote, folder):
    params = {"source": "theirs", "against": "default"}
    (match,) = server.get("/v1/collections/theirs/matches", params=params).json()["matches"]
    shown = server.get(match["match_image"]["thumbnail_url"]).content
    assert shown == remote.thumbnail(remote.named("ours/b.jpg"))

    answer = server.get("/v1/matches", params={"source": "partner", "against": str(folder)})
    assert refused(answer, 404, "no source or collection")
    key = remote.add_key("write", collections="default")
    for name in "theirs", "unknown":
        params = {"source": "partner", "against": name}
        answer = server.get("/v1/matches", params=params, headers={"X-API-Key": key.key})
        assert answer.status_code == 403


def test_groups_through_the_client(remote, folder):
    assert remote.start_grouping().wait() == {"examined": 4}
    (group,) = remote.groups()
    with ticnn.Collection(folder) as local:
        assert local.groups() == [group]
    b, n = remote.named("ours/b.jpg"), remote.named("partner/n.jpg")
    remote.merge_groups([b, n])
    remote.name_group(b, "Mixed")
    remote.split_group(group.images)
    assert [(each.name, each.images) for each in remote.groups()] == [("Mixed", [b, n])]
    remote.name_group(b, None)
    remote.reset_groups()
    assert [len(each.images) for each in remote.groups(alone=True)] == [2, 1, 1]


def test_the_commands(folder, tmp_path):
    files = "--out", tmp_path / "m.csv", "--report", tmp_path / "m.html"
    found = ticnn_json("match", "ours", "--against", "theirs", *files, collection=folder)
    rows = [(each["name"], each["status"], each["match"]) for each in found["matches"]]
    assert rows == [("ours/a.jpg", "new", None), ("ours/b.jpg", "held", "b.jpg")]
    assert "ours/b.jpg,held,b.jpg" in (tmp_path / "m.csv").read_text()
    assert (tmp_path / "m.html").read_text().count("<img") == 3
    done = run("match", "ours", "--against", "theirs", "--reject", "ours/b.jpg", collection=folder)
    assert done.stdout.endswith("rejected\n0 held, 0 maybe, 2 new\n")

    (group,) = ticnn_json("groups", "--name", "ours/a.jpg", "Ant", collection=folder)["groups"]
    names = [image["name"] for image in group["images"]]
    assert (group["name"], names) == ("Ant", ["ours/a.jpg", f"partner/{HOSTILE}"])
