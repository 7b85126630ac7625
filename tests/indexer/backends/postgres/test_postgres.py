"""What only a collection in PostgreSQL does: URLs, servers that will not do, and shared tasks."""

import subprocess
import sys
import threading
import traceback
from contextlib import ExitStack

import pytest

from benchmarks.harness.postgres import PASSWORD, sql
from benchmarks.harness.processes import environment, wait_for
from benchmarks.harness.servers import free_ports
from indexer.backends.connecting import holds_collection
from indexer.engine import Engine
from indexer.store.place import place_of
from service.settings import Settings
from ticnn.types.errors import Busy, ModelError, Problem, StorageError, TicnnError
from ticnn.types.progress import Progress


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("postgresql://ticnn:hush@{server}/postgres", "authentication failed"),
        ("postgres://ticnn@{server}/postgres?password=hush", "authentication failed"),
        ("postgresql://ticnn:hush@127.0.0.1:{closed}/d", "cannot be reached"),
        ("postgresql://ticnn:a@hush@{server}/d", "percent-encode"),
        ("postgresql://ticnn:hush/hush@{server}/d", "percent-encode"),
        ("postgresql://ticnn:hush%zz@{server}/d", "percent-encode"),
        ("postgresql://ticnn:hush%ff@{server}/d", "percent-encode"),
        ("postgresql://{server}/d?password=a&hush=b", "percent-encode"),
        ("postgresql://{server}?password=a@hush", "percent-encode"),
        ("postgresql://ticnn:hush/d", "USER:PASSWORD@HOST"),
        ("postgresql+psycopg://ticnn:hush@{server}/d", "postgresql://USER"),
    ],
)
def test_no_error_repeats_the_password(postgres, url, cause):
    url = url.format(server=f"127.0.0.1:{postgres.port}", closed=free_ports(1)[0])
    with pytest.raises(TicnnError, match=cause) as raised:
        Settings.load(collection=url).open_collection()
    assert "hush" not in "".join(traceback.format_exception(raised.value))


def test_settings_show_no_password_and_keep_directories_as_paths(monkeypatch, tmp_path):
    monkeypatch.setenv("TICNN_COLLECTION", "postgresql://me:hush@db:5432/photos?sslpassword=hush")
    assert str(Settings().collection) == "postgresql://me@db:5432/photos"
    assert "hush" not in f"{Settings()!r} {Settings().model_dump()}"
    assert Settings.load(collection=str(tmp_path)).collection == tmp_path


def test_without_psycopg_only_postgresql_is_refused(tmp_path, small_model):
    script = f"""
import sys
sys.modules["psycopg"] = None
import service.api.server
from indexer.engine import Engine
from service.cli.main import main
Engine({str(tmp_path)!r}, model={str(small_model)!r}).describe()
main()
"""
    url = f"postgresql://127.0.0.1:{free_ports(1)[0]}/d"
    command = [sys.executable, "-c", script, "info", "--collection", url]
    done = subprocess.run(command, capture_output=True, text=True, env=environment())
    assert done.stderr.startswith("Error: A collection in PostgreSQL needs psycopg")
    assert 'pip install ".[postgresql]"' in done.stderr


def test_a_database_that_will_not_do_is_explained_and_left_alone(postgres, small_model):
    def refused(url, cause, model=small_model):
        with pytest.raises((StorageError, ModelError), match=cause):
            Engine(url, model=model)

    url = postgres.database()
    refused(url, "nonsense", "nonsense")
    sql(url, f"CREATE ROLE plain LOGIN PASSWORD '{PASSWORD}'")
    plain = url.replace("//ticnn:", "//plain:")
    refused(plain, "CREATE EXTENSION vector.*superuser")
    sql(url, "CREATE SCHEMA extensions; CREATE EXTENSION vector SCHEMA extensions")
    refused(plain, "as its owner")
    assert not holds_collection(place_of(url))
    sql(url, f"ALTER DATABASE {url.rpartition('/')[2]} OWNER TO plain")
    sql(url, "GRANT USAGE ON SCHEMA extensions TO plain; CREATE TABLE public.images (theirs int)")
    with Engine(plain, model=small_model) as collection:
        assert collection.check().ok
    sql(url, "UPDATE format SET version = 99")
    refused(url, r"format 99.*Upgrade")
    sql(url, "DROP TABLE format")
    refused(url, "not a ticnn collection")
    latin = postgres.database("TEMPLATE template0 ENCODING LATIN1 LC_COLLATE 'C' LC_CTYPE 'C'")
    refused(latin, "ENCODING 'UTF8'")


class Replica:
    """Its tasks run until they are told to end."""

    def __init__(self, collection, name):
        self.tasks = collection.tasks
        self.name = name
        self.started = []
        self.running = threading.Event()
        self.end = threading.Event()
        self.tasks.take_over(lambda _, plan: self.work(plan["number"]))

    def work(self, number):
        def run(report):
            self.started.append(number)
            self.running.set()
            try:
                while not self.end.wait(0.01):
                    report(Progress("working", 0))
            finally:
                self.running.clear()
            return Problem(self.name, "")

        return run

    def submit(self, number, limit=10):
        return self.tasks.submit("job", {}, self.work(number), limit, {"number": number}).id

    def ended(self, task_id):
        wait_for(lambda: self.tasks.get("job", task_id).finished_at)
        return self.tasks.get("job", task_id)


@pytest.fixture
def url(postgres):
    return postgres.database()


@pytest.fixture
def replicas(url, small_model):
    with ExitStack() as stack:
        yield [Replica(stack.enter_context(Engine(url, model=small_model)), name) for name in "ab"]


def test_replicas_share_one_queue(replicas):
    a, b = replicas
    first = a.submit(1)
    second = b.submit(2)
    third = b.submit(3)
    wait_for(a.running.is_set)
    with pytest.raises(Busy, match="2 jobs"):
        a.submit(4, limit=2)
    assert a.tasks.cancel("job", second).status == "cancelled"
    assert b.tasks.get("job", third).status == "queued"
    b.end.set()
    b.tasks.cancel("job", first)
    assert (a.ended(third).result["name"], a.ended(first).status) == ("b", "cancelled")
    assert (a.started, b.started) == ([1], [3])


def test_a_replica_that_stops_hands_its_task_on(replicas, url):
    a, b = replicas
    task = a.submit(1)
    wait_for(a.running.is_set)
    a.tasks.close()
    b.end.set()
    assert (b.ended(task).result["name"], sql(url, "SELECT restarts FROM tasks")) == ("b", [(0,)])


def test_a_replica_that_was_taken_for_dead_stops_and_restarts_are_limited(replicas, url):
    a, b = replicas
    task = a.submit(1)
    wait_for(a.running.is_set)
    sql(url, "UPDATE tasks SET owner = 'dead'")
    wait_for(lambda: len(a.started + b.started) == 2)
    wait_for(lambda: a.running.is_set() != b.running.is_set())
    assert a.tasks.get("job", task).status == "running"
    sql(url, "UPDATE tasks SET owner = 'dead', restarts = 3")
    assert "interrupted 4 times" in a.ended(task).error
    wait_for(lambda: not (a.running.is_set() or b.running.is_set()))


def test_a_task_without_a_plan_ends_with_its_process(replicas, url):
    a, b = replicas
    task = a.tasks.submit("job", {}, a.work(1)).id
    wait_for(a.running.is_set)
    assert b.tasks.get("job", task).status == "running"
    sql(url, "UPDATE tasks SET owner = 'dead'")
    assert (b.ended(task).status, b.started) == ("failed", [])
