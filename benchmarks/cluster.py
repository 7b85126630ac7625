"""The cost of an image with Ray and from object storage, beside the local job.

Each way indexes one photo and then all of them, which parts its start-up from its cost for an
image. The S3 server runs on the same cores, so its work is counted too.
"""

import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from benchmarks.common import arguments, distinct_copies, photos, row, timed
from benchmarks.harness.processes import ticnn_json
from benchmarks.harness.servers import object_store, ray_settings

SHARDS = 4


def main():
    given = arguments(__doc__, count={"type": int, "default": 1200})
    with (
        TemporaryDirectory() as scratch,
        object_store() as server,
        ray_settings(),
        pytest.MonkeyPatch.context() as patch,
    ):
        server.use(patch)
        folder = distinct_copies(photos(given.data), Path(scratch, "photos"), given.count)
        bucket = server.bucket
        shards = upload(folder, bucket)
        here, there = folder / "0.jpg", f"{bucket.url}/photos/0.jpg"
        ray = ["--ray", "local"]
        ways = {
            "A folder": ([here], [folder]),
            "A folder, `--ray local`": ([here, *ray], [folder, *ray]),
            "S3 objects": ([there], [f"{bucket.url}/photos"]),
            f"{SHARDS} tars in S3, `--ray local`": ([there, *ray], [*shards, *ray]),
        }
        row("Source", "Start-up", "For an image", "Of the local job's")
        baseline = None
        for name, (one, everything) in ways.items():
            start = seconds(one, 1)
            each = (seconds(everything, given.count) - start) / (given.count - 1)
            baseline = baseline or each
            row(name, f"{start:.1f} s", f"{1000 * each:.1f} ms", f"{each / baseline:.2f} times")


def upload(folder, bucket):
    """As objects, and as tars, whose URLs are returned."""
    files = sorted(folder.iterdir())
    for path in files:
        bucket.write({f"photos/{path.name}": path.read_bytes()})
    shard = folder.with_name("shard.tar")
    for number in range(SHARDS):
        with tarfile.open(shard, "w") as archive:
            for path in files[number::SHARDS]:
                archive.add(path, path.name)
        bucket.write({f"{number}.tar": shard.read_bytes()})
    return [f"{bucket.url}/{number}.tar" for number in range(SHARDS)]


def seconds(command, count):
    with TemporaryDirectory() as collection:
        taken, result = timed(
            ticnn_json, "index", *command, "--no-local-features", collection=collection
        )
    assert result["added"] == count
    return taken


if __name__ == "__main__":
    main()
