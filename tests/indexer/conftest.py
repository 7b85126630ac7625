import pytest

from benchmarks.harness.servers import HAS_S3, object_store
from indexer.backends.connecting import open_store
from model.catalogue import load_model
from tests.support.vectors import COUNT, put


@pytest.fixture(scope="session")
def s3_server():
    """None if there can be none. Shared, since a new one takes no writes for fifteen seconds."""
    if not HAS_S3:
        yield None
        return
    with object_store() as server:
        yield server


@pytest.fixture(scope="session")
def filled(tmp_path_factory, small_model):
    """The directory of a store of clustered vectors. Tests work on copies of it."""
    store = open_store(tmp_path_factory.mktemp("filled"), lambda: load_model(small_model))
    put(store, range(COUNT))
    store.close()
    return store.directory
