import gc
import os
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

import ticnn
from benchmarks.harness.postgres import is_installed, running_postgres
from indexer.engine import Engine
from model.checkpoint import Checkpoint
from model.embedder import Embedder

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

IN_CI = os.environ.get("CI") == "true"
FIRST_FILES = (
    "test_accuracy.py",
    "test_cluster.py",
    "test_rerank.py",
    "test_schema.py",
    "test_runs.py",
    "test_flows.py",
    "test_external.py",
    "test_crashes.py",
    "test_replicas.py",
    "test_fitting.py",
    "test_verbs.py",
)
# Every collection stores its model, which PostgreSQL's default method is slow to compress.
QUICK_POSTGRES = {"fsync": "off", "wal_init_zero": "off", "default_toast_compression": "lz4"}


def pytest_collection_modifyitems(items):
    """Accuracy comes first, and then the slow files, so that parallel processes end together."""
    ranks = {name: rank for rank, name in enumerate(FIRST_FILES)}
    items.sort(key=lambda item: ranks.get(item.path.name, len(ranks)))


def failed_if_skipped_in_ci(report):
    """Continuous integration has all that a test may need, except a GPU."""
    if report.skipped and IN_CI:
        reason = report.longrepr[-1]
        if "GPU" not in reason:
            report.outcome = "failed"
            report.longrepr = f"With CI=true, only a test about a GPU may be skipped. {reason}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return failed_if_skipped_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return failed_if_skipped_in_ci((yield))


def pytest_collection_finish():
    """The modules that are loaded by now, such as torch, need not be searched for garbage."""
    gc.freeze()


def random_alexnet(seed, name="small"):
    """An untrained network at its smallest input: quick, and tells drawings apart."""
    rng = np.random.default_rng(seed)
    weights = {}
    inputs = 3
    for index, outputs, side in (0, 64, 11), (3, 192, 5), (6, 384, 3), (8, 256, 3), (10, 256, 3):
        kernel = rng.normal(0, (2 / inputs) ** 0.5 / side, (outputs, inputs, side, side))
        weights[f"features.{index}.weight"] = kernel.astype(np.float16)
        weights[f"features.{index}.bias"] = np.zeros(outputs, np.float32)
        inputs = outputs
    return Checkpoint(name, "alexnet", weights, input_size=64)


@pytest.fixture(scope="session", autouse=True)
def cache_home(tmp_path_factory):
    """A collection in PostgreSQL keeps its cache in the user's folder, which tests leave clean."""
    user_cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
    with pytest.MonkeyPatch.context() as patch:
        # Downloaded models stay where they are.
        for name, folder in ("HF_HOME", "huggingface"), ("TORCH_HOME", "torch"):
            patch.setenv(name, os.environ.get(name, str(user_cache / folder)))
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session", autouse=True)
def light_collections():
    """A test that wants SigLIP 2 asks for it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TICNN_LIGHT", "true")
        yield


@pytest.fixture(scope="session", autouse=True)
def repeated_work():
    with pytest.MonkeyPatch.context() as patch:
        # Training's tests need none of these.
        if all(map(find_spec, ("cv2", "fastapi", "onnx", "onnxruntime"))):
            from tests.support import caches

            caches.install(patch)
        yield


@pytest.fixture(scope="session", autouse=True)
def forked_commands():
    with pytest.MonkeyPatch.context() as patch:
        if sys.platform == "linux":  # elsewhere there is no fork, or libraries do not survive it
            from tests.support import forks

            patch.setattr("benchmarks.harness.processes.start", forks.Command)
        yield


@pytest.fixture
def tmp_path(tmp_path):
    """In continuous integration the files are in memory, which all tests' together would fill."""
    yield tmp_path
    if IN_CI:
        shutil.rmtree(tmp_path, ignore_errors=True)
        tmp_path.mkdir(exist_ok=True)  # so that no later test gets the same path


@pytest.fixture(scope="session")
def small_model(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "small.safetensors"
    random_alexnet(0).save(path)
    return path


@pytest.fixture(scope="session")
def other_model(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "other.safetensors"
    random_alexnet(1, "other").save(path)
    return path


@pytest.fixture
def collection(tmp_path, small_model):
    with Engine(tmp_path / "collection", model=small_model) as opened:
        yield opened


@pytest.fixture
def public(tmp_path, small_model):
    """A collection as a user of the library opens it."""
    with ticnn.Collection(tmp_path / "collection", model=small_model, warn=False) as opened:
        yield opened


@pytest.fixture(scope="session")
def postgres_server():
    pytest.importorskip("psycopg")
    if not is_installed():
        pytest.skip("needs PostgreSQL with pgvector: put initdb, pg_ctl and postgres on the path")
    with running_postgres(**QUICK_POSTGRES) as server:
        yield server


@pytest.fixture
def postgres(postgres_server):
    """A test's databases go with it: files that have reached the disk are slow to delete."""
    earlier = len(postgres_server.databases)
    yield postgres_server
    postgres_server.drop(postgres_server.databases[earlier:])


@pytest.fixture(params=["sqlite", "postgresql"])
def new_place(request):
    """Gives an empty place for a collection. A test that uses it runs against both stores."""
    if request.param == "postgresql":
        yield request.getfixturevalue("postgres").database
        return
    with TemporaryDirectory(ignore_cleanup_errors=True) as places:
        yield lambda: Path(mkdtemp(prefix="collection", dir=places))


@pytest.fixture
def place(new_place):
    return new_place()


@pytest.fixture
def either(place, small_model):
    """A collection in each of the stores."""
    with Engine(place, model=small_model) as opened:
        yield opened


@pytest.fixture
def embedded(monkeypatch):
    """Lists the size of every batch that really goes through the model in a job."""
    sizes = []
    original = Embedder.embed_bulk

    def counting(self, pictures):
        sizes.append(len(pictures))
        return original(self, pictures)

    monkeypatch.setattr(Embedder, "embed_bulk", counting)
    return sizes


@pytest.fixture(scope="session")
def data():
    if not os.environ.get("TICNN_TEST_DATA"):
        pytest.skip("needs real photos: set TICNN_TEST_DATA")
    return Path(os.environ["TICNN_TEST_DATA"]).resolve()
