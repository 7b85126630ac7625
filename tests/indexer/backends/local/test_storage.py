"""A collection on a network share, or on read-only storage."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from indexer.backends.local import storage
from indexer.engine import Engine
from tests.support import formats
from tests.support.pictures import jpeg


def journal_mode(folder):
    with closing(sqlite3.connect(folder / formats.FILE_NAME)) as db:
        return db.execute("PRAGMA journal_mode").fetchone()[0]


@pytest.mark.parametrize("kind", ["nfs4", "cifs", "fuse.sshfs"])
def test_a_share_has_no_write_ahead_log(tmp_path, small_model, monkeypatch, kind):
    mounts = {tmp_path: "ext4", tmp_path / "share": kind}
    monkeypatch.setattr(storage, "_mounts", lambda: mounts)
    Engine(tmp_path / "local", model=small_model).close()
    shutil.copytree(tmp_path / "local", tmp_path / "share/moved")
    for name in "local", "share/moved", "share/new":
        with Engine(tmp_path / name, model=small_model) as collection:
            collection.add(jpeg(0))
        assert journal_mode(tmp_path / name) == ("wal" if name == "local" else "delete")


@pytest.mark.skipif(not shutil.which("unshare"), reason="needs unshare, for a read-only mount")
def test_read_only_collections_are_searched_and_backed_up(collection, tmp_path):
    mounted = tmp_path / "mounted"
    collection.add(jpeg(0), "upload.jpg")
    collection.backup(mounted / "backup é?")
    # As a snapshot of the disk has it while a server runs: the upload is only in the log.
    shutil.copytree(tmp_path / "collection", mounted / "live")
    shutil.copytree(mounted / "live", mounted / "no index", ignore=shutil.ignore_patterns("*-shm"))
    formats.unpack(2, mounted / "old")
    script = """
import sys
from pathlib import Path
from indexer.engine import Engine
from ticnn.types.errors import StorageError
mounted = Path(sys.argv[1])
for folder in mounted.iterdir():
    with Engine(folder) as collection:
        upload = collection.named("upload.jpg")
        data = collection.original(upload.id)
        assert upload in [hit.image for hit in collection.search(data)], folder
        collection.tasks.latest("job")
        collection.backup(mounted.parent / "backups" / folder.name)
        try:
            collection.add(data, "again.jpg")
        except StorageError as error:
            print("is read-only" in str(error))
"""
    mount = 'mount --bind -o ro "$1" "$1" && exec "$2" -c "$3" "$1"'
    command = ["unshare", "-rm", "sh", "-c", mount, "sh", mounted, sys.executable, script]
    run = subprocess.run(command, capture_output=True, text=True)
    assert (run.stdout.split(), run.stderr) == (["True"] * 4, "")
    for folder in (tmp_path / "backups").iterdir():
        with Engine(folder) as backup:
            assert backup.named("upload.jpg")
