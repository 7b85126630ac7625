"""Removing the images whose files are gone, and only those."""

import os
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import NoReturn

from indexer.execution.threads import chunks
from indexer.ingest.scopes import Scope
from indexer.ingest.survey import JobSurvey, Unmatched, Whereabouts
from indexer.ingest.writes import JobWrites
from indexer.records import RemovedImage
from indexer.sources import Archive, Folder, Source
from model.files import is_litter
from ticnn.types.errors import Conflict
from ticnn.types.progress import Progress, Reporter

COMMIT_IMAGES = 512
EMPTIED_FOLDER = 10  # a folder that held this many images and is now bare looks like a mount point


def prune(
    writes: JobWrites, versions: Mapping[Source, object], report: Reporter, *, force: bool
) -> None:
    """`versions` holds each archive's version from before its scan. All checks come first."""
    survey = writes.survey
    _drop_changed_by_others(writes)
    if not force:
        _check_sources(survey)
        _doubt_all_if_partly_unlisted(survey)
    _drop_overlooked(writes, versions)
    doubts: Counter[tuple[Scope, str]] = Counter()
    for items in chunks(survey.gone(), COMMIT_IMAGES):
        with writes.transaction():
            for item in items:
                image = writes.holder(item.image.name)
                if item.doubt:
                    doubts[item.scope, item.doubt] += 1
                elif image and item.is_still(image):
                    writes.prune(image)
        report(Progress("pruning", writes.result.removed))
    _warn_of_doubts(writes, doubts)


def is_bare(folder: Path) -> bool:
    try:
        return all(map(is_litter, os.listdir(folder)))
    except OSError:
        return False


def folders_of(path: bytes) -> Iterator[bytes]:
    """The folders that hold a path, up to its source, which is b"."."""
    # Not by `os.fsdecode`: on Windows it refuses an archive's name that is not UTF-8.
    parents = PurePosixPath(path.decode(errors="surrogateescape")).parents
    return (str(folder).encode(errors="surrogateescape") for folder in parents)


def _drop_changed_by_others(writes: JobWrites) -> None:
    for items in chunks(writes.survey.gone(), COMMIT_IMAGES):
        with writes.store.snapshot():
            for item in items:
                if not item.is_still(writes.holder(item.image.name)):
                    writes.survey.settle(item.image.id)


def _check_sources(survey: JobSurvey) -> None:
    gone: Counter[Scope] = Counter()
    folders: dict[Scope, Counter[bytes]] = defaultdict(Counter)
    for item in survey.gone():
        if not isinstance(item.image, RemovedImage):
            gone[item.scope] += 1
            # One that may be an unread file is spared anyway, and is no sign of a lost mount.
            if item.doubt is None or item.state is Whereabouts.UNLISTED:
                folders[item.scope].update(folders_of(item.path))
    for scope in survey.scopes:
        source = scope.source
        if isinstance(source, Archive) and survey.unreadable[scope] and survey.known[scope]:
            raise Conflict(
                f"Nothing was pruned, because {source.path} cannot be read to its end. "
                "Copy it again, or add --force if the rest of it is really gone."
            )
        if folders[scope] and gone[scope] == survey.known[scope]:
            _refuse(scope, "none of its images is there")
        for folder, count in folders[scope].items():
            path = source.path / folder.decode(sys.getfilesystemencoding(), "surrogateescape")
            if folder in survey.unreadable[scope]:
                _refuse(scope, f"{path} cannot be read")
            if count >= EMPTIED_FOLDER and isinstance(source, Folder) and is_bare(Path(path)):
                _refuse(scope, f"{path}, which held {count} images, is empty")


def _refuse(scope: Scope, because: str) -> NoReturn:
    raise Conflict(
        f"Nothing was pruned from {scope.name(b'.')}: {because}, so it looks unmounted or "
        "empty. Mount it, or add --force if the files are really gone."
    )


def _doubt_all_if_partly_unlisted(survey: JobSurvey) -> None:
    """Any image may have been moved into a folder that could not be listed."""
    hiding = [
        scope.name(path)
        for scope in survey.scopes
        for path in survey.unreadable[scope]
        if isinstance(scope.source, Folder) and _may_hide_pictures(scope.source, path)
    ]
    if hiding:
        for item in survey.gone():
            survey.doubt(item.image.id, item.doubt or f"{min(hiding)} could not be listed")


def _may_hide_pictures(source: Folder, inside: bytes) -> bool:
    """A dead link, a pipe and a link to outside the roots do not."""
    path = source.path / os.fsdecode(inside)
    if not source.allowed(Path(os.path.realpath(path))):
        return False
    return os.path.isdir(path) or os.path.isfile(path) or not os.path.lexists(path)


def _drop_overlooked(writes: JobWrites, versions: Mapping[Source, object]) -> None:
    """Look for each file once more: it may have come since the scan, and a listing may err."""
    survey = writes.survey
    for items in chunks(survey.gone(), COMMIT_IMAGES):
        by_scope = defaultdict(list)
        for item in items:
            by_scope[item.scope].append(item)
        for scope, of_scope in by_scope.items():
            source = scope.source
            if isinstance(source, Archive) and _has_changed(source, versions[source]):
                raise Conflict(
                    f"Nothing was pruned, because {source.path} changed during the job. "
                    "Run it again."
                )
            there = _there(scope, of_scope)
            for item in of_scope:
                if item.path in there and not item.doubt:
                    survey.settle(item.image.id)
                    reason = "It was not listed, but is there. Index it again."
                    writes.result.warn(item.image.name, reason)


def _has_changed(archive: Archive, version: object) -> bool:
    try:
        return archive.version() != version
    except OSError:
        return True


def _there(scope: Scope, items: list[Unmatched]) -> set[bytes]:
    source = scope.source
    paths = [item.path for item in items]
    if isinstance(source, Folder):
        return {path for path in paths if os.path.isfile(source.path / os.fsdecode(path))}
    return source.overlooked(paths)


def _warn_of_doubts(writes: JobWrites, doubts: Counter[tuple[Scope, str]]) -> None:
    counts: Counter[Scope] = Counter()
    examples: dict[Scope, str] = {}
    for (scope, doubt), count in doubts.items():
        counts[scope] += count
        examples.setdefault(scope, doubt)
    for scope, count in counts.items():
        writes.result.warn(
            scope.name(b"."),
            f"{count:,} of its images were not pruned, as their files may still exist: "
            f"{examples[scope]}. Mend that, and prune again.",
        )
