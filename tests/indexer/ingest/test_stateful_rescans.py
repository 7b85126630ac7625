"""Random histories of real folders and a tar, against a model of who owns which id."""

import hashlib
import io
import os
import tarfile
from contextlib import suppress
from itertools import count

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule, run_state_machine_as_test

from indexer.engine import Engine
from model.catalogue import load_model
from tests.support.jobs import failing_reads, small
from ticnn.types.errors import Conflict
from ticnn.types.filters import Filter
from ticnn.types.job_options import JobOptions

FOLDERS = ["p", "p/a", "p/b", "q"]
FILES = [f"{folder}/{number}.jpg" for folder in FOLDERS for number in range(3)]
MEMBERS = [f"t/{number}.jpg" for number in range(3)]
NAMES = st.sampled_from(FILES + MEMBERS)
CHANGES = st.one_of(
    st.tuples(st.sampled_from(["write", "delete", "bring_back", "renumber"]), NAMES),
    st.tuples(st.sampled_from(["rename", "swap"]), NAMES, NAMES),
    st.tuples(st.just("swap_folders")),
)


def picture(number):
    """Every fourth has the same size, so sizes alone do not tell them apart."""
    return small(number, 2000 + number % 4)


class Disk:
    """Each name holds a numbered picture, and no picture is there twice."""

    def __init__(self, root):
        self.root = root
        self.numbers = {}  # by hash
        self.files = {}
        self.deleted = []
        self.saved = {}
        for name in FILES[::2] + MEMBERS + ["p/stays.jpg", "q/stays.jpg", "t/stays.jpg"]:
            self.write(name)
        self.save()

    def write(self, name):
        number = len(self.numbers)
        self.numbers[hashlib.sha256(picture(number)).hexdigest()] = number
        self.delete(name)
        self.files[name] = number

    def delete(self, name):
        if name in self.files:
            self.deleted.append(self.files.pop(name))

    def bring_back(self, name):
        if self.deleted:
            number = self.deleted.pop(0)
            self.delete(name)
            self.files[name] = number

    def rename(self, old, new):
        if old in self.files and old != new:
            self.delete(new)
            self.files[new] = self.files.pop(old)

    def swap(self, a, b):
        self.rename(a, "spare")
        self.rename(b, a)
        self.rename("spare", b)

    def renumber(self, name):
        folder = name.rpartition("/")[0]
        for number in range(2):
            self.rename(f"{folder}/{number + 1}.jpg", f"{folder}/{number}.jpg")

    def swap_folders(self):
        for number in range(3):
            self.swap(f"p/a/{number}.jpg", f"p/b/{number}.jpg")

    def save(self, *, damaged=False):
        """A picture keeps its time wherever it goes, as it does when it is renamed."""
        for name in {*self.saved, *self.files}:
            if name[0] == "t" or self.saved.get(name) == self.files.get(name):
                continue
            path = self.root / name
            path.unlink(missing_ok=True)
            if name in self.files:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(picture(self.files[name]))
                os.utime(path, (1, 1 + self.files[name]))
        members = {name[2:]: n for name, n in sorted(self.files.items()) if name[0] == "t"}
        data = timed_tar(members)
        cut = 2560 * max(len(members) // 2, 1)  # a member takes five blocks of 512 bytes
        (self.root / "t.tar").write_bytes(data[:cut] if damaged else data)
        self.saved = dict(self.files)


def timed_tar(members):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w") as archive:
        for name, number in members.items():
            header = tarfile.TarInfo(name)
            header.size = len(picture(number))
            header.mtime = 1 + number
            archive.addfile(header, io.BytesIO(picture(number)))
    return out.getvalue()


class History(RuleBasedStateMachine):
    def __init__(self, place, root, model):
        super().__init__()
        self.disk = Disk(root)
        self.sources = [root / "p", root / "q", root / "t.tar"]
        self.first = Engine(place, model=model)
        self.second = Engine(place)
        self.owners = {}  # by picture: its id, which its metadata repeats
        self.excluded = set()  # ids
        self.present = set()  # ids, after the last job
        self.names = {}  # by id, after the last job
        self.first.index([], JobOptions(local_features=False))
        self.scan([], prune=False)

    def teardown(self):
        self.first.close()
        self.second.close()

    def change(self, changes):
        for method, *arguments in changes:
            getattr(self.disk, method)(*arguments)
        self.disk.save()

    @rule(changes=st.lists(CHANGES, max_size=4), prune=st.booleans())
    def scan(self, changes, prune):
        self.change(changes)
        assert self.first.index(self.sources, JobOptions(prune=prune)).failed == []
        self.check(complete=True, pruned=prune)

    @rule(changes=st.lists(CHANGES, max_size=4), unread=st.sets(st.sampled_from(FILES), min_size=2))
    def scan_with_failed_reads(self, changes, unread):
        self.change(changes)
        with failing_reads({self.disk.root / name for name in unread}.__contains__):
            self.first.index(self.sources, JobOptions(prune=True))
        self.check()

    @rule(changes=st.lists(CHANGES, max_size=3))
    def scan_a_damaged_tar(self, changes):
        self.scan([], prune=False)
        # What is moved into the damaged part is nowhere to be seen, like a deleted file.
        self.change(c for c in changes if len({name[0] == "t" for name in c[1:]}) < 2)
        self.disk.save(damaged=True)
        with pytest.raises(Conflict, match="Nothing was pruned"):
            self.first.index(self.sources, JobOptions(prune=True))
        self.check()

    @rule(changes=st.lists(CHANGES, max_size=4), at=st.integers(0, 7), swap=st.tuples(NAMES, NAMES))
    def overlapping_scans(self, changes, at, swap):
        """At some point of one job, two files are swapped and a second job runs."""

        def interrupt(_):
            if next(reports) == at:
                self.change([("swap", *swap)])
                self.second.index(self.sources, JobOptions(prune=True))
                self.check(complete=True, pruned=True)

        self.change(changes)
        reports = count()
        with suppress(Conflict):  # if the tar has changed under it
            self.first.index(self.sources, JobOptions(prune=True), interrupt)
        self.check(complete=True)

    @rule(name=NAMES)
    def exclude(self, name):
        image = self.first.named(name)
        if image:
            self.first.delete(image.id, exclude=True)
            self.excluded.add(image.id)

    @rule()
    def restore(self):
        self.second.restore(Filter())
        self.excluded.clear()
        self.scan([], prune=False)

    def check(self, *, complete=False, pruned=False):
        images = self.first.images()
        on_disk = set(self.disk.files.values())
        pictures = {image_id: number for number, image_id in self.owners.items()}
        for image in [*images, *self.first.excluded()]:
            number = self.disk.numbers[image.sha256]
            if number not in self.owners and image.id in pictures:  # an edit
                assert self.names[image.id] == image.name
                assert pictures[image.id] not in on_disk
                del self.owners[pictures[image.id]]
            elif number not in self.owners:
                assert image.metadata == {}
                image = self.first.update_metadata(image.id, {"id": image.id})
            assert image.id == image.metadata["id"] == self.owners.setdefault(number, image.id)
        present = {image.id for image in images}
        assert present.isdisjoint(self.excluded)
        for number in on_disk & set(self.owners):  # no image is removed while its file is there
            if self.owners[number] in self.present - self.excluded:
                assert self.owners[number] in present
        if complete:
            found = {image.name: self.disk.numbers[image.sha256] for image in images}
            expected = {
                name: number
                for name, number in self.disk.files.items()
                if self.owners[number] not in self.excluded
            }
            assert found == expected if pruned else found.items() >= expected.items()
        self.present = present
        self.names = {image.id: image.name for image in [*images, *self.first.excluded()]}


@pytest.mark.parametrize(
    ("new_place", "examples"), [("sqlite", 12), ("postgresql", 3)], indirect=["new_place"]
)
def test_any_history_of_files(new_place, tmp_path_factory, small_model, examples):
    model = load_model(small_model)
    run_state_machine_as_test(
        lambda: History(new_place(), tmp_path_factory.mktemp("files"), model),
        settings=settings(max_examples=examples, stateful_step_count=15),
    )
