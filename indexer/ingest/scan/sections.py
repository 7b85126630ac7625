"""Which source each path of a job belongs to. A folder inside a source is part of that source."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path

from indexer.records import Image, Origin, RemovedImage, SourceRecord
from indexer.sources import ARCHIVE_ENDING, Entry, Folder, OnError, Source, printable
from indexer.sources.locations import Location, is_feed, locate
from indexer.store.store import Store
from model.files import is_litter
from ticnn.types.job_result import JobResult
from ticnn.types.metadata import free_name

COMMIT_IMAGES = 512


@dataclass(frozen=True)
class Request:
    """One path that a job was given."""

    source: Source
    given: Location  # absolute, with its links unresolved
    natural_name: str
    name: str | None = None  # the source that it is known, or said, to be


@dataclass(frozen=True, eq=False)
class Section:
    """The part of a source that a job scans: all of it, a folder in it, or one picture."""

    source: Source
    record: SourceRecord
    prefix: bytes = b""  # from the record's location to `source.path`; empty or ending in a slash
    # For a dry run: the sources that a real one would merge into this, each with its prefix.
    unmerged: tuple[tuple[SourceRecord, bytes], ...] = ()

    def name(self, path: bytes) -> str:
        """The image name for a path of `source`."""
        if path == b".":
            return self.name(b"").rstrip("/")
        return f"{self.record.name}/{printable(self.prefix + path)}"

    def origin(self, path: bytes, mtime_ns: int) -> Origin:
        return Origin(self.record.id, self.prefix + path, mtime_ns)

    def is_unchanged(self, image: Image, entry: Entry) -> bool:
        return (image.size, image.origin) == (entry.size, self.origin(entry.path, entry.mtime_ns))

    def entries(self, on_error: OnError) -> Iterator[Entry]:
        """Like a scan of the whole source, this follows no link to another of its folders."""
        entries = self.source.entries(on_error)
        if not self.prefix or not isinstance(self.source, Folder):
            return entries
        root = os.fsencode(self.source.path)

        @lru_cache(maxsize=1)
        def is_elsewhere_in_source(folder: bytes) -> bool:
            real = _folder(os.path.realpath(folder))
            return real != _folder(folder) and real.startswith(_folder(self.record.location))

        return (
            entry
            for entry in entries
            if not is_elsewhere_in_source(os.path.dirname(os.path.join(root, entry.path)))
        )

    def holders(self, store: Store) -> Iterator[tuple[Image, bytes]]:
        """Whatever holds a name in this section, each with its file's path in `source`."""
        for image in _holders(store, self.record.id, self.name(b"") if self.prefix else ""):
            if image.origin:
                yield image, image.origin.path.removeprefix(self.prefix)
        for inner, prefix in self.unmerged:
            for image in _holders(store, inner.id):
                if image.origin:
                    yield image, (prefix + image.origin.path).removeprefix(self.prefix)


def _holders(store: Store, source_id: int, prefix: str = "") -> Iterator[Image]:
    return chain(
        store.images.each(source_id, prefix), store.removals.holding_names(source_id, prefix)
    )


def enclosing(location: bytes, records: Iterable[SourceRecord]) -> list[tuple[SourceRecord, bytes]]:
    """The sources whose scans reach a folder, outermost first, each with its prefix to it."""
    by_folder = {_folder(record.location): record for record in records if record.whole}
    found = [(by_folder[at], prefix) for at, prefix in _ancestors(location) if at in by_folder]
    return found[::-1]


class Placement:
    """Registers a job's sources, and merges those that lie inside one another."""

    def __init__(self, store: Store, result: JobResult) -> None:
        self._store = store
        self._result = result
        self._imagined: dict[str, SourceRecord] = {}  # what a dry run would have saved

    def sections(self, requests: Sequence[Request]) -> list[Section]:
        """No file is in two of them."""
        sections: dict[tuple[int, bytes, object], Section] = {}
        for request in _outermost(requests):
            with self._store.snapshot() if self._result.dry_run else self._store.transaction():
                section = self._place(request)
            if section.source.complete and not section.source.stands_alone:
                section = self._merge_inner_sources(section)
            sections[
                section.record.id, section.prefix, section.source.complete or request.given
            ] = section
        return [
            section
            for section in sections.values()
            if not (
                section.prefix and (section.record.id, b"", True) in sections
            )  # reached by a link
        ]

    def _known(self) -> list[SourceRecord]:
        stored = {record.name: record for record in self._store.sources.all().values()}
        return list((stored | self._imagined).values())

    def _place(self, request: Request) -> Section:
        source = request.source
        location = os.fsencode(source.path)
        known = self._known()
        if request.name is None:
            own = next((record for record in known if record.location == location), None)
        else:
            own = next((record for record in known if record.name == request.name), None)
        if own:
            own = self._save(
                own, replace(own, location=location, whole=own.whole or source.complete)
            )
        outer = self._outer(request, [record for record in known if not own or record.id != own.id])
        # An older source stays apart until its images are doubled, or the outer one is scanned:
        # format 1 did not note whether the outer folder was indexed, or only a picture in it.
        if outer and (own is None or self._holds_images(outer)):
            if request.name and own is None:
                reason = f"It is part of the source {outer.record.name}, and gets no name itself."
                self._result.warn(request.name, reason)
            return outer
        if own is None:
            name = request.name or free_name(request.natural_name, {r.name for r in known})
            unused_id = -1 - len(self._imagined)
            own = self._save(None, SourceRecord(unused_id, name, location, source.complete))
        return Section(source, own)

    def _outer(self, request: Request, others: list[SourceRecord]) -> Section | None:
        source = request.source
        if source.stands_alone:
            return None
        found = enclosing(os.fsencode(source.path), others)
        if not found and not any(record.location == os.fsencode(source.path) for record in others):
            linked = request.given if source.complete else request.given.parent
            found = [
                (record, prefix)
                for record, prefix in enclosing(os.fsencode(linked), others)
                if not _folder(record.location).startswith(_folder(os.fsencode(source.path)))
            ]
        return Section(source, *found[0]) if found else None

    def _holds_images(self, section: Section) -> bool:
        return next(section.holders(self._store), None) is not None

    def _save(self, old: SourceRecord | None, new: SourceRecord) -> SourceRecord:
        if self._result.dry_run:
            self._imagined[new.name] = new
        elif new != old:
            return self._store.sources.save(new.name, new.location, whole=new.whole)
        return new

    def _merge_inner_sources(self, section: Section) -> Section:
        outer = section.record
        inner_sources = [
            (record, prefix)
            for record in self._known()
            for _, prefix in enclosing(record.location, [outer])
            if prefix.startswith(section.prefix) and _is_folder(record)
        ]
        for inner, prefix in inner_sources:
            if not self._result.dry_run:
                self._merge(inner, Section(section.source, outer, prefix))
            reason = f"This source becomes the folder {outer.name}/{printable(prefix)}"
            self._result.warn(inner.name, f"{reason}, and its images are renamed to match.")
        return replace(section, unmerged=tuple(inner_sources)) if self._result.dry_run else section

    def _merge(self, inner: SourceRecord, into: Section) -> None:
        while True:
            with self._store.transaction():
                images = list(islice(_holders(self._store, inner.id), COMMIT_IMAGES))
                if not images:
                    self._store.sources.delete(inner.id)
                    return
                for image in images:
                    self._adopt(image, into)

    def _adopt(self, image: Image, into: Section) -> None:
        assert image.origin is not None
        store = self._store
        name = into.name(image.origin.path)
        double = store.holder(name)
        if double and (double.origin is None or double.sha256 != image.sha256):
            store.removals.prune(image)  # it returns if the file turns out to hold its bytes
            self._result.count_removal(image.name)
            return
        # Someone who excluded one of two doubles wanted to keep the other.
        if double and (isinstance(image, RemovedImage) or not isinstance(double, RemovedImage)):
            self._fold(image, double)
            return
        if double:
            self._fold(double, image)
        origin = into.origin(image.origin.path, image.origin.mtime_ns)
        store.rename(image, name, origin)

    def _fold(self, double: Image, kept: Image) -> None:
        """Delete one of two records of the same file. The other gains its metadata."""
        store = self._store
        merged = {**double.metadata, **kept.metadata}
        dropped = {key: value for key, value in double.metadata.items() if merged[key] != value}
        if dropped:
            reason = f"Its double {double.name} had other values, which were not kept: {dropped}."
            self._result.warn(kept.name, reason)
        if isinstance(kept, RemovedImage):
            store.removals.set_metadata(replace(kept, metadata=merged))
        elif merged != kept.metadata:
            store.edits.set_metadata(kept.id, merged)
        if isinstance(double, RemovedImage):
            store.removals.forget(double.id)
        else:
            store.edits.delete([double.id])
            self._result.count_removal(double.name)


def _outermost(requests: Sequence[Request]) -> Iterator[Request]:
    """Without the folders and pictures that the scan of another request reaches anyway."""
    folders = {_folder(os.fsencode(r.source.path)) for r in requests if r.source.complete}
    for request in requests:
        location = os.fsencode(request.source.path)
        above = [folder for folder, _ in _ancestors(location)]
        if not request.source.complete:
            above.append(_folder(location))
            if is_litter(request.given.name):
                above = []
        if request.source.stands_alone or folders.isdisjoint(above):
            yield request


def _folder(location: bytes) -> bytes:
    """Ending in a slash. Windows' backslashes become slashes too, as in the paths of images."""
    if b"://" not in location:
        location = location.replace(os.fsencode(os.sep), b"/")
    return location.rstrip(b"/") + b"/"


def _ancestors(location: bytes) -> Iterator[tuple[bytes, bytes]]:
    """The folders above, innermost first, each with the way down. Scans skip hidden folders."""
    folder = _folder(location)
    rest = folder[:-1]
    while b"/" in rest:
        rest, _, name = rest.rpartition(b"/")
        if is_litter(os.fsdecode(name)):
            return
        yield rest + b"/", folder[len(rest) + 1 :]


def _is_folder(record: SourceRecord) -> bool:
    """A folder that is gone counts too: its files may have moved within the outer source."""
    location = locate(os.fsdecode(record.location))
    if location.is_dir():
        return True
    is_gone = isinstance(location, Path) and not location.exists()
    return is_gone and not (ARCHIVE_ENDING.search(location.name) or is_feed(location))
