"""A backup that is killed, or whose disk is full."""

import subprocess
import sys
from contextlib import closing

import pytest

from indexer.backends.connecting import connect
from indexer.backends.local import backup
from indexer.engine import Engine
from indexer.store.place import place_of
from tests.support.paths import ROOT
from tests.support.pictures import jpeg
from ticnn.types.errors import Busy, StorageError

pytest.importorskip("resource")

# Past the limit on a file's size a write fails, as on a full disk, or the signal kills the process.
LIMITED_BACKUP = """
import resource, signal, sys
from pathlib import Path
from indexer.backends.connecting import connect
from indexer.store.place import place_of

database = connect(place_of(sys.argv[1]))
database.version()
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, resource.RLIM_INFINITY))
signal.signal(signal.SIGXFSZ, getattr(signal, sys.argv[3]))
database.back_up(Path(sys.argv[2]))
"""


def limited_backup(place, target, on_signal):
    command = [sys.executable, "-c", LIMITED_BACKUP, str(place), str(target), on_signal]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True)


def back_up(place, target):
    with closing(connect(place_of(place))) as database:
        database.back_up(target)


@pytest.mark.parametrize("on_signal", ["SIG_DFL", "SIG_IGN"], ids=["killed", "disk full"])
def test_a_failed_backup_leaves_nothing_for_the_next(either, place, tmp_path, on_signal):
    either.add(jpeg(0), "a")
    target = tmp_path / "the backup"
    failed = limited_backup(place, target, on_signal)
    if on_signal == "SIG_IGN":
        assert f"DiskFull: The disk that holds {target} " in failed.stderr.splitlines()[-1]
    else:
        assert failed.returncode < 0
        assert list(target.iterdir())
    back_up(place, target)
    assert [path.name for path in target.iterdir()] == ["collection.sqlite3"]
    with Engine(target) as copy:
        assert [image.name for image in copy.images()] == ["a"]


def test_a_backup_leaves_a_running_one_and_other_files_alone(collection, tmp_path):
    target = tmp_path / "backup"
    running = target / f".{'0' * 32}.tmp"
    with backup.sole_writer(target):
        running.touch()
        (target / ".notes.tmp").touch()
        with pytest.raises(Busy, match="Another backup"):
            back_up(tmp_path / "collection", target)
        assert running.exists()
    back_up(tmp_path / "collection", target)
    assert sorted(path.name for path in target.iterdir()) == [".notes.tmp", "collection.sqlite3"]


def test_a_folder_that_cannot_be_made_is_named(collection, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(StorageError, match=r"Cannot write the backup in .*inside"):
        back_up(tmp_path / "collection", tmp_path / "file" / "inside")
