"""For tests that need an S3 server or Ray."""

import sys
from importlib.util import find_spec

import numpy as np
import pytest

from benchmarks.harness.servers import HAS_S3
from tests.support.pictures import jpeg

needs_s3 = pytest.mark.skipif(not HAS_S3, reason="needs the extra s3, and seaweedfs's weed on PATH")
needs_ray = pytest.mark.skipif(
    not find_spec("ray") or sys.platform != "linux", reason="needs the extra ray, and Linux"
)


def put(bucket, files):
    """Write {key: seed or bytes}."""
    bucket.write(
        {key: jpeg(data) if isinstance(data, int) else data for key, data in files.items()}
    )


def padded(seed, size):
    """Bytes after a JPEG's end make it large, and these do not compress."""
    return jpeg(seed) + np.random.default_rng(seed).bytes(size)
