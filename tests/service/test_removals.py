"""Removing, restoring and rescanning, through the API and the command line."""

import os

import pytest

from benchmarks.harness.processes import serving, ticnn, ticnn_json
from tests.support.http import refused
from tests.support.pictures import jpeg, write

TABLE = b"name,state\na.jpg,sold\nb.jpg,new\n"


@pytest.fixture
def photos(tmp_path):
    write(tmp_path, {"table.csv": TABLE})
    return write(tmp_path / "photos", {"a.jpg": 0, "b.jpg": 1, "old/c.jpg": 2, "old/d.jpg": 3})


def listed(server):
    images = server.get("/v1/images").json()["images"]
    return {image["name"]: (image["id"], image["metadata"]) for image in images}


def test_the_api_removes_and_restores(tmp_path, photos, small_model):
    def post(route, **body):
        return server.post(f"/v1/{route}", json=body).json()

    with serving(tmp_path / "c", model=small_model, roots=tmp_path) as server:
        server.run("/v1/jobs", path="photos", metadata="table.csv")
        before = listed(server)
        assert post("remove", filter=["state=sold"], dry_run=True)["names"] == ["photos/a.jpg"]
        assert "'sate'" in post("remove", filter=["sate=sold"])["warning"]
        assert post("remove", names=[])["names"] == []
        assert post("remove")["status"] == post("restore", names=[""])["status"] == 422
        assert listed(server) == before

        server.delete(f"/v1/images/{before['photos/a.jpg'][0]}?exclude=true")
        server.delete(f"/v1/images/{before['photos/b.jpg'][0]}")
        assert len(post("remove", prefix="photos/old/")["names"]) == 2
        rescan = server.run("/v1/jobs")["result"]
        assert (rescan["excluded"], list(listed(server))) == (3, ["photos/b.jpg"])
        page = server.get("/v1/excluded?prefix=photos/old/&limit=1").json()
        assert (len(page["excluded"]), page["total"]) == (1, 2)

        restored = post("restore", names=["photos/a.jpg", "a.jpg"])
        assert (restored["names"], restored["unmatched"]) == (["photos/a.jpg"], ["a.jpg"])
        assert listed(server)["photos/a.jpg"] == before["photos/a.jpg"]
        assert len(post("restore")["names"]) == 2

        (source,) = server.get("/v1/sources").json()["sources"]
        assert (source["name"], source["images"]) == ("photos", 4)
        assert refused(server.delete("/v1/sources/fotos"), 404, "photos")
        assert server.delete("/v1/sources/photos").json()["removed"] == 4
        assert (listed(server), (photos / "a.jpg").read_bytes()) == ({}, jpeg(0))


def test_a_clients_rescan_stays_under_the_roots(tmp_path, photos, small_model):
    private = write(tmp_path / "private", {"e.jpg": 4})
    ticnn("index", photos, private, model=small_model, collection=tmp_path / "c")
    write(photos, {"f.jpg": 5})
    write(private, {"g.jpg": 6})
    with serving(tmp_path / "c", roots=photos) as server:
        assert server.run("/v1/jobs", dry_run=True)["result"]["added"] == 1
        assert len(listed(server)) == 5
        server.run("/v1/jobs", prune=True)
        names = set(listed(server))
        assert ({"photos/f.jpg", "private/e.jpg"} <= names, len(names)) == (True, 6)
        both = server.post("/v1/jobs", json={"paths": [str(photos), str(private)]})
        assert refused(both, 403, "TICNN_ROOTS")


def test_the_commands_remove_restore_and_rescan(tmp_path, photos, small_model):
    place = {"collection": tmp_path / "c"}
    ticnn("index", photos, "--metadata", tmp_path / "table.csv", model=small_model, **place)
    assert "--prefix" in ticnn("remove", status=2, **place).stderr
    assert "'b.jpg'" in ticnn("remove", "b.jpg", status=1, **place).stderr
    removed = ticnn_json("remove", "--filter", "state=sold", **place)
    assert removed["names"] == ["photos/a.jpg"]
    assert "1 excluded" in ticnn("index", **place).stdout
    assert ticnn("restore", "--dry-run", **place).stdout == "photos/a.jpg\n1 can be restored\n"
    restored = ticnn("restore", "--id", *removed["ids"], "--id", 99, status=1, **place)
    assert (restored.stdout, "99" in restored.stderr) == ("photos/a.jpg\n1 restored\n", True)

    (photos / "b.jpg").unlink()
    assert "Would remove photos/b.jpg" in ticnn("index", "--prune", "--dry-run", **place).stdout
    assert ticnn("sources", **place).stdout.splitlines()[1].split()[:2] == ["photos", "4"]
    assert ticnn_json("sources", "remove", "photos", **place)["removed"] == 4


def test_rehash_notices_what_size_and_time_hide(tmp_path, small_model):
    def put(seed):
        path = write(tmp_path / "p", {"a.jpg": jpeg(seed).ljust(100_000, b"\0")}) / "a.jpg"
        os.utime(path, (0, 0))

    put(0)
    ticnn("index", tmp_path / "p", model=small_model, collection=tmp_path / "c")
    put(1)
    assert ticnn_json("index", collection=tmp_path / "c")["unchanged"] == 1
    assert ticnn_json("index", "--rehash", collection=tmp_path / "c")["added"] == 1


def test_the_choice_of_local_features_is_remembered(tmp_path, photos, small_model):
    def facts():
        found = server.get("/v1/collection").json()["local_features"]
        return found["wanted"], found["images"]

    with serving(tmp_path / "c", "--no-local-features", model=small_model, roots=photos) as server:
        server.run("/v1/jobs", path=".")
        assert facts() == (False, 0)
        assert "0 of 4 images; turned off" in ticnn("info", collection=tmp_path / "c").stdout
        ticnn("index", "--local-features", collection=tmp_path / "c")
        assert facts() == (True, 4)
