import pytest

from benchmarks.harness.servers import HAS_S3, object_store


@pytest.fixture(scope="session")
def s3_server():
    """None if there can be none. Shared, since a new one takes no writes for fifteen seconds."""
    if not HAS_S3:
        yield None
        return
    with object_store() as server:
        yield server
