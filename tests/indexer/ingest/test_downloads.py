"""A new collection gets SigLIP 2 by itself, unless it is light or offline."""

import json
import os
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest
from fastapi.testclient import TestClient

import ticnn
from benchmarks.harness.processes import wait_for
from benchmarks.harness.servers import HOST, free_ports
from indexer.backends.connecting import open_store
from indexer.engine import Engine
from indexer.ingest import downloads
from model.checkpoint import Checkpoint
from model.descriptor import describe
from model.encoders.external import External
from model.external import siglip
from model.runtime import Compute
from service.api.app import create_app
from service.settings import Settings
from tests.support import formats
from tests.support.jobs import edited
from tests.support.pictures import jpeg, write
from ticnn.types.job_options import JobOptions
from ticnn.types.search_options import SearchOptions


class QuickRuntime:
    """Stands in for the network, which one test below runs for real."""

    label = "test"

    def prepare(self, picture):
        return picture.pixels(16)

    def embed(self, pixels, *, bulk=False):
        return self.embed_patches(pixels)[0]

    def embed_patches(self, pixels, *, bulk=False):
        values = np.reshape(pixels, (len(pixels), -1)).astype(np.float32)
        return describe(values, root=False), values[:, None].repeat(196, axis=1) - 128


@pytest.fixture
def unset(monkeypatch):
    monkeypatch.delenv("TICNN_LIGHT")


@pytest.fixture
def hub(unset, monkeypatch, tmp_path):
    """An empty cache, and a hub that lists each download."""
    fetched = []
    weights = "models--google--siglip2-base-patch16-224/snapshots/1/model.safetensors"

    def download(name):
        fetched.append(name)
        write(tmp_path / "hub", {weights: b""})
        return Checkpoint(name, "siglip", {}, 224, external=External(768, "0", {"revision": "1"}))

    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(downloads, "_check_hub", lambda: None)
    monkeypatch.setattr(downloads, "checkpoint_of", download)
    monkeypatch.setattr(siglip, "open_runtime", lambda *_: QuickRuntime())
    return fetched


@pytest.fixture
def photos(tmp_path):
    return write(tmp_path / "p", {"a.jpg": 0, "b.jpg": 1})


def state(collection):
    facts = collection.describe()
    return (
        {model.name: model.images for model in facts.models[1:]},
        facts.light,
        facts.offered_model,
    )


def patches(place):
    with closing(open_store(place, None)) as store:
        model = next(each for each in store.models.all() if each.has_patches)
        return store.patches(model).fetch(range(20))


def test_it_is_announced_and_comes_after_the_local_features(hub, either, place, photos):
    seen = {}

    def watch(progress):
        features = either.describe().local_features.images
        seen.setdefault(progress.stage, (progress.note, features, len(hub)))

    assert state(either) == ({}, False, "siglip2")
    assert either.index([photos], report=watch).embedded == {"siglip2": 2}
    note, features, downloaded = seen["preparing siglip2"]
    assert note.startswith("Downloading 1.5 GB for siglip2, then about 5 seconds for 2 images")
    assert (features, downloaded, state(either)) == (2, 0, ({"siglip2": 2}, False, None))
    before = patches(place)
    either.add(jpeg(2))
    either.delete(2, exclude=True)
    seen.clear()
    either.index([write(photos, {"a.jpg": edited(0)})], report=watch)
    assert seen["preparing siglip2"][0].startswith("Nothing to download")
    assert (list(patches(place)), patches(place)[1] != before[1]) == ([1, 3], True)
    either.restore()
    assert (patches(place)[2], hub) == (before[2], ["siglip2"])


def test_light_is_remembered_until_it_is_undone(hub, collection, photos):
    collection.index([photos], JobOptions(light=True))
    collection.rescan()
    collection.add(jpeg(2))
    assert (state(collection), collection.models.unfinished()) == (({}, True, None), [])
    assert collection.rescan(JobOptions(light=False)).embedded == {"siglip2": 3}
    collection.index([write(photos, {"distractor.jpg": 3})], JobOptions(light=True))
    assert state(collection) == ({"siglip2": 3}, True, None)


def test_no_local_features_and_the_environment_mean_light(hub, collection, photos, monkeypatch):
    collection.index([photos], JobOptions(local_features=False))
    assert state(collection) == ({}, True, None)
    monkeypatch.setenv("TICNN_LIGHT", "1")
    collection.rescan(JobOptions(local_features=True))
    monkeypatch.delenv("TICNN_LIGHT")
    collection.rescan()
    assert (state(collection), hub) == (({}, True, None), [])


def test_an_older_collection_and_a_removal_are_respected(hub, tmp_path, photos):
    with Engine(formats.unpack(1, tmp_path / "old")) as old:
        old.index([photos])
        assert (state(old), hub) == (({}, False, "siglip2"), [])
        old.index([], JobOptions(light=False))
        old.models.remove("siglip2")
        old.index([photos])
        old.add(jpeg(7))
        assert state(old) == ({}, False, "siglip2")


def test_an_upload_never_downloads_but_uses_what_is_there(hub, collection, tmp_path, small_model):
    collection.add(jpeg(0))
    assert (hub, collection.models.unfinished()) == ([], ["siglip2"])
    collection.index([])
    with Engine(tmp_path / "second", model=small_model) as second:
        second.add(jpeg(0))
        assert state(second) == state(collection) == ({"siglip2": 1}, False, None)
    with ticnn.Collection(tmp_path / "light", model=small_model, light=True) as light:
        light.add(jpeg(0))
    with Engine(tmp_path / "light") as light:
        light.add(jpeg(1))
        assert state(light) == ({}, True, None)


def test_a_server_without_sources_fetches_it_for_its_uploads(hub, public):
    public.add(jpeg(0))
    with TestClient(create_app(public, Settings()), "http://localhost") as client:
        wait_for(lambda: client.get("/v1/jobs/1").json()["finished_at"])
    assert (state(public), hub) == (({"siglip2": 1}, False, None), ["siglip2"])


def test_patches_are_made_for_a_default_model_and_caught_up(hub, collection, photos, tmp_path):
    collection.index([photos])
    collection.models.set_default("siglip2")
    collection.add(jpeg(2))
    collection.index([write(photos, {"c.jpg": 3})])
    before = patches(tmp_path / "collection")
    with closing(open_store(tmp_path / "collection", None)) as store, store.database.write() as db:
        db.execute("DELETE FROM patches")
    assert collection.rescan().embedded == {"siglip2": 4}
    assert (patches(tmp_path / "collection"), len(before)) == (before, 4)


def test_offline_the_job_succeeds_and_a_later_one_catches_up(unset, tmp_path, small_model, photos):
    script = f"""
import json
from indexer.engine import Engine
with Engine({str(tmp_path / "c")!r}, model={str(small_model)!r}) as collection:
    print(json.dumps(collection.index([{str(photos)!r}]).added))
"""
    offline = {"HF_ENDPOINT": f"http://{HOST}:{free_ports(1)[0]}", "HF_HOME": str(tmp_path / "hf")}
    settings = {**os.environ, **offline, "no_proxy": HOST}
    run = subprocess.run(
        [sys.executable, "-c", script], env=settings, capture_output=True, text=True
    )
    (line,) = run.stderr.splitlines()
    assert (json.loads(run.stdout), line.startswith("siglip2: It was left out")) == (2, True)
    with Engine(tmp_path / "c") as collection:
        assert collection.models.unfinished() == ["siglip2"]


@pytest.mark.slow
@pytest.mark.usefixtures("data")
def test_the_real_model_answers_while_it_has_only_some_images(
    unset, tmp_path, small_model, photos, monkeypatch
):
    monkeypatch.setattr("indexer.ingest.runners.local.COMMIT_IMAGES", 1)
    found = {}
    with Engine(tmp_path / "c", model=small_model, compute=Compute(device="cpu")) as collection:

        def search(progress):
            if progress.stage == "embedding with siglip2":
                options = SearchOptions(model="siglip2", rerank=False)
                found[progress.done] = len(collection.search(jpeg(0), options))

        collection.index([photos], report=search)
    assert found == {0: 0, 1: 1, 2: 2}
    assert all(6000 <= len(codes) <= 10_000 for codes in patches(tmp_path / "c").values())
