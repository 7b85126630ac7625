"""Several collections in one directory or database, and in one server."""

import json
import shutil
import threading
import time

import pytest
from typer.main import get_command
from typer.testing import CliRunner

import ticnn
from benchmarks.harness.processes import wait_for
from indexer.maintenance.transfer import copy_collection
from indexer.tasks.plans import INTERRUPTED, Plans
from indexer.tasks.queue import JOB
from model.runtime import Compute
from service.cli.main import app
from tests.service.test_keys import BOOTS, served
from tests.support.http import refused
from tests.support.pictures import jpeg, write
from ticnn.hosting import host, hosts


@pytest.fixture
def home(place, small_model):
    with ticnn.Collection(place, model=small_model, warn=False, rerank=False) as opened:
        yield opened


@pytest.fixture(autouse=True)
def quick_ticks(monkeypatch):
    monkeypatch.setattr(hosts, "TICK_SECONDS", 0.05)


def names_in(collection):
    return [image.name for image in collection.images()]


def upload(client, prefix, seed):
    return client.post(f"{prefix}/images", files={"image": (f"{seed}.jpg", jpeg(seed))})


def test_collections_hold_their_own_images_and_share_a_loaded_model(home, place, monkeypatch):
    loads = []
    load = Compute.open
    monkeypatch.setattr(Compute, "open", lambda *given: loads.append(1) or load(*given))
    home.add(jpeg(0), name="mug.jpg")
    home.add_collection("red-boots")
    with home.sibling("red-boots") as boots:
        added = boots.add(jpeg(1), name="boot.jpg")
        assert added.thumbnail_url == "/v1/collections/red-boots/images/1/thumbnail"
        (found,) = boots.search(jpeg(0))
        assert (found.name, found.file_url) == ("boot.jpg", added.file_url)
    assert (len(loads), names_in(home)) == (1, ["mug.jpg"])
    with ticnn.Collection(place, name="red-boots") as boots, boots.sibling("default") as default:
        assert (names_in(boots), names_in(default)) == (["boot.jpg"], ["mug.jpg"])
        assert [tuple(each.values()) for each in boots.collections()] == [
            ("default", 1),
            ("red-boots", 1),
        ]
    with pytest.raises(ticnn.Conflict):
        home.add_collection("red-boots")
    with pytest.raises(ticnn.NotFound, match="collections add"):
        home.sibling("hats")


@pytest.mark.parametrize(
    "name",
    ["", "Boots", "..", "a/b", "a\\b", "a.", "a\n", "nul", "com1", "-a", 'a"', "é", "a" * 41],
)
def test_a_name_that_is_unsafe_anywhere_is_refused(tmp_path, name):
    with pytest.raises(ticnn.InvalidInput, match="cannot name"):
        ticnn.Collection(tmp_path / "c", name=name)
    assert not list(tmp_path.iterdir())


def test_a_namesake_gets_neither_the_keys_nor_the_writes_of_a_removed_collection(home):
    for name in "boots", "hats":
        home.add_collection(name)
    home.add_key("write", collections="boots")
    home.add_key("read", collections=["boots", "hats"])
    with home.sibling("boots") as old:
        old.add(jpeg(1))
        home.remove_collection("boots")
        (left,) = home.keys()
        assert left.collections == ["hats"]
        assert home.add_collection("boots").images == 0
        with pytest.raises(ticnn.NotFound, match="has been removed"):
            old.add(jpeg(2))
    with pytest.raises(ticnn.InvalidInput, match="default"):
        home.remove_collection("default")


def test_a_server_follows_what_another_process_adds_and_removes(home, place, small_model):
    with served(home) as client, ticnn.Collection(place, model=small_model) as other:
        assert refused(client.get(f"{BOOTS}/images"), 404, "no collection named 'boots'")
        other.add_collection("boots")
        added = upload(client, BOOTS, 1)
        assert added.headers["location"] == f"{BOOTS}/images/1"
        assert client.get(added.json()["file_url"]).content == jpeg(1)
        assert client.get(f"{BOOTS}/images/").headers["location"].endswith(f"{BOOTS}/images")
        assert client.get("/v1/collections/default/images").json()["total"] == 0

        other.remove_collection("boots")
        assert client.get(f"{BOOTS}/images").status_code == 404
        assert client.post("/v1/collections", json={"name": "boots"}).status_code == 201
        assert client.get(f"{BOOTS}/images").json()["total"] == 0
        assert client.delete(BOOTS).status_code == 204
        assert [each.name for each in other.collections()] == ["default"]


def test_idle_collections_get_their_chores_and_hold_no_thread(home, tmp_path, monkeypatch):
    visited = set()
    monkeypatch.setattr(host, "submit_due_resyncs", lambda each, _: visited.add(each.name))
    monkeypatch.setattr(hosts, "KEPT_OPEN", 0)
    for name in "boots", "hats":
        home.add_collection(name)
    with served(home, roots=[write(tmp_path / "root", {"a.jpg": 1})]) as client:
        wait_for(lambda: visited == {"default", "boots", "hats"})
        job = client.post(f"{BOOTS}/jobs", json={"path": ".", "local_features": False})
        wait_for(lambda: client.get(job.headers["location"]).json()["status"] == "done")
        assert client.get("/v1/jobs").json()["total"] == 0

        def threads(kind):
            return sum(each.name.startswith(f"ticnn-{kind}") for each in threading.enumerate())

        wait_for(lambda: max(map(threads, ("upkeep", "queue", "presence", "task"))) == 1, 20)
        assert client.get(f"{BOOTS}/images").json()["total"] == 1


def test_an_unfinished_job_resumes_after_a_restart(home, place, tmp_path, monkeypatch):
    root = write(tmp_path / "root", {"a.jpg": 1})
    home.add_collection("boots")
    running = threading.Event()

    def endless(_collection, _paths, _options, report):
        running.set()
        while True:
            report(ticnn.Progress("waiting", 0))
            time.sleep(0.01)

    with monkeypatch.context() as patch, served(home, roots=[root]) as client:
        patch.setattr(ticnn.Collection, "_run_job", endless)
        client.post(f"{BOOTS}/jobs", json={"path": str(root), "local_features": False})
        assert running.wait(30)
    with (
        ticnn.Collection(place) as again,
        served(again, roots=[root]) as client,
        again.sibling("boots") as boots,
    ):
        wait_for(boots.count, 30)  # without a request
        wait_for(lambda: client.get(f"{BOOTS}/jobs/1").json()["status"] == "done")


def test_a_job_whose_process_keeps_crashing_is_given_up(public):
    public.add_collection("boots")
    with public.sibling("boots") as boots:
        store = boots._engine.store
        plans = Plans(store.database)
        task = store.tasks.add(JOB, {}, "server")
        plans.keep(task.id, {"sources": []})
        restarts = []
        for _ in range(5):
            store.tasks.fail_all("server", INTERRUPTED)  # as the next server does
            restarts.append(len(plans.reopen("server")))
        assert restarts == [1, 1, 1, 0, 0]
        assert store.tasks.get(JOB, task.id).status == "failed"


def test_backup_and_copy_keep_named_collections_and_keys(home, new_place, tmp_path):
    home.add_collection("boots")
    with home.sibling("boots") as boots:
        boots.add(jpeg(1), name="boot.jpg")
        key = boots.add_key("search")
    assert home.backup(tmp_path / "backup") == 1
    target = new_place()
    assert copy_collection(tmp_path / "backup", target).collections == ["boots"]
    copy_collection(tmp_path / "backup", target, name="boots", into="again")
    with ticnn.Collection(target) as restored:
        assert restored.find_key(key.key).collections == ["boots"]
        for name in "boots", "again":
            with restored.sibling(name) as each:
                assert names_in(each) == ["boot.jpg"]


def test_a_collection_whose_folder_is_lost_is_reported_and_hides_no_other(public, tmp_path):
    public.add_collection("boots")
    shutil.rmtree(tmp_path / "collection/collections/boots")
    assert [each.images for each in public.collections()] == [0, None]
    assert "'boots'" in public.check().problems[0]
    with pytest.raises(ticnn.StorageError, match="is listed"):
        public.sibling("boots")
    public.remove_collection("boots")
    assert public.check().ok


def test_every_command_takes_in():
    for name, command in get_command(app).commands.items():
        assert any("--in" in each.opts for each in command.params), name


def test_the_commands(tmp_path, small_model, monkeypatch):
    def run(*arguments, typed=None):
        done = CliRunner().invoke(app, [*arguments, "--json"], typed, catch_exceptions=False)
        return json.loads(done.stdout[done.stdout.index("{") :])

    monkeypatch.chdir(write(tmp_path, {"photos/a.jpg": 1}))
    monkeypatch.setenv("TICNN_MODEL", str(small_model))
    with pytest.raises(ticnn.NotFound, match="collections add"):
        run("index", "photos", "--in", "boots")
    assert not (tmp_path / "collection").exists()
    run("collections", "add", "boots")
    assert run("index", "photos", "--in", "boots", "--no-local-features")["added"] == 1
    assert (run("info", "--in", "boots")["images"], run("info")["images"]) == (1, 0)

    made = run("keys", "add", "--role", "search", "--in", "boots", "--origin", "https://a.example")
    owner = run("keys", "add", "--role", "write")
    assert (made["collections"], owner["collections"]) == (["boots"], None)
    assert [key["id"] for key in run("keys", "revoke", owner["id"])["keys"]] == [made["id"]]
    assert made["key"] not in str(run("keys"))

    with pytest.raises(ticnn.Conflict, match="--yes"):
        run("collections", "remove", "boots", typed="n\n")
    assert len(run("collections", "remove", "boots", typed="y\n")["collections"]) == 1
    assert (run("keys")["keys"], list(tmp_path.glob("collection/collections/*"))) == ([], [])
