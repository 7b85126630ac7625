"""Running jobs on files, and reading their results."""

import io
import tarfile
import zipfile
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import pytest

from tests.support.pictures import drawing, encode
from ticnn.types.job_options import JobOptions

PRUNE = JobOptions(prune=True)


def names(collection):
    return sorted(image.name for image in collection.images(limit=10_000))


def counts(result):
    return result.added, result.updated, result.unchanged, result.removed


def failures(result):
    return {problem.name: problem.reason for problem in result.failed}


def archive(path, members):
    """Write (name, bytes) pairs in the format that the path's ending names."""
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w") as out:
            for name, data in members:
                out.writestr(name, data)
        return path
    with tarfile.open(path, "w" if path.suffix == ".tar" else f"w:{path.suffix[1:]}") as out:
        for name, data in members:
            member = tarfile.TarInfo(name)
            member.size = len(data)
            out.addfile(member, io.BytesIO(data))
    return path


@cache
def small(number, size=None):
    """A tiny picture file, distinct for each number, and by default so is its size."""
    data = encode(drawing(number % 8, (16, 16), 5)) + b"%d." % number
    return data.ljust(size or 2000 + number, b" ")


def edited(seed):
    """The picture `jpeg(seed)`, a little brighter."""
    return encode(drawing(seed).point(lambda level: min(255, level + 12)), quality=85)


@contextmanager
def failing_reads(fails):
    """Permissions do not stop root, who runs the tests in containers."""
    read = Path.read_bytes

    def refusing(path):
        if fails(path):
            raise PermissionError(13, "Permission denied")
        return read(path)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Path, "read_bytes", refusing)
        yield
