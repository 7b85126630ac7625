"""Hiding or pruning the images whose files are gone, and only those."""

import os
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from functools import cache, partial
from pathlib import Path, PurePosixPath
from typing import NoReturn

from indexer.execution.threads import chunks
from indexer.ingest.scan.sections import Section
from indexer.ingest.scan.survey import Survey, Unmatched, Whereabouts
from indexer.ingest.scan.writes import Writes
from indexer.records import RemovedImage
from indexer.sources import Archive, Folder, Source, Unreachable
from model.files import is_litter
from ticnn.types.errors import Conflict, SourceError
from ticnn.types.progress import Progress, Reporter

COMMIT_IMAGES = 512
EMPTIED_FOLDER = 10  # a folder that held this many images and is now bare looks like a mount point


def prune(
    writes: Writes, versions: Mapping[Source, object], report: Reporter, *, force: bool
) -> None:
    """`versions` holds each archive's version from before its scan. All checks come first."""
    survey = writes.survey
    _drop_changed_by_others(writes)
    if not force:
        _check_sources(survey)
        _doubt_all_if_partly_unlisted(survey)
    _drop_overlooked(writes, versions)
    doubts: Counter[tuple[Section, str]] = Counter()
    for items in chunks(survey.gone(), COMMIT_IMAGES):
        with writes.transaction():
            for item in items:
                image = writes.holder(item.image.name)
                if item.doubt:
                    doubts[item.section, item.doubt] += 1
                elif image and item.is_still(image):
                    writes.prune(image)
        report(Progress("pruning", writes.result.removed))
    _warn_of_doubts(writes, doubts)


def prune_departed(writes: Writes) -> None:
    """A feed that was read whole leaves no doubt about the pictures that it no longer names."""
    departed = (item for item in writes.survey.gone() if item.section.source.is_feed)
    for items in chunks(departed, COMMIT_IMAGES):
        with writes.transaction():
            for item in items:
                image = writes.holder(item.image.name)
                if image and item.is_still(image):
                    writes.prune(image)


def hide_missing(writes: Writes) -> None:
    """Mark them as missing, unless their whole source looks unmounted or is damaged."""
    survey = writes.survey
    lost = (
        item
        for item in survey.gone()
        if item.state is Whereabouts.MISSING
        and not (isinstance(item.image, RemovedImage) or item.image.missing)
    )
    is_sound = cache(partial(_is_sound, survey))
    for items in chunks(lost, COMMIT_IMAGES):
        for section in filter(is_sound, dict.fromkeys(item.section for item in items)):
            own = [item for item in items if item.section is section]
            try:
                there = _there(section, own)
            except Unreachable:
                raise
            except (SourceError, Conflict):  # a closer look has found the listing damaged
                continue
            with writes.transaction():
                for item in own:
                    if item.path not in there and item.is_still(writes.holder(item.image.name)):
                        writes.hide(item.image)


def _is_sound(survey: Survey, section: Section) -> bool:
    if isinstance(section.source, Archive):
        return not survey.unreadable[section]
    if isinstance(section.source, Folder):
        return not is_bare(Path(os.fsdecode(section.record.location)))
    return True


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


def _drop_changed_by_others(writes: Writes) -> None:
    for items in chunks(writes.survey.gone(), COMMIT_IMAGES):
        with writes.store.snapshot():
            for item in items:
                if not item.is_still(writes.holder(item.image.name)):
                    writes.survey.settle(item.image.id)


def _check_sources(survey: Survey) -> None:
    gone: Counter[Section] = Counter()
    folders: dict[Section, Counter[bytes]] = defaultdict(Counter)
    for item in survey.gone():
        if not isinstance(item.image, RemovedImage):
            gone[item.section] += 1
            # One that may be an unread file is spared anyway, and is no sign of a lost mount.
            if item.doubt is None or item.state is Whereabouts.UNLISTED:
                folders[item.section].update(folders_of(item.path))
    for section in survey.sections:
        source = section.source
        if isinstance(source, Archive) and survey.unreadable[section] and survey.known[section]:
            raise Conflict(
                f"Nothing was pruned, because {source.path} cannot be read to its end. "
                "Copy it again, or add --force if the rest of it is really gone."
            )
        if folders[section] and gone[section] == survey.known[section]:
            _refuse(section, "none of its images is there")
        for folder, count in folders[section].items():
            path = source.path / folder.decode(sys.getfilesystemencoding(), "surrogateescape")
            if folder in survey.unreadable[section]:
                _refuse(section, f"{path} cannot be read")
            if count >= EMPTIED_FOLDER and isinstance(source, Folder) and is_bare(Path(path)):
                _refuse(section, f"{path}, which held {count} images, is empty")


def _refuse(section: Section, because: str) -> NoReturn:
    raise Conflict(
        f"Nothing was pruned from {section.name(b'.')}: {because}, so it looks unmounted or "
        "empty. Mount it, or add --force if the files are really gone."
    )


def _doubt_all_if_partly_unlisted(survey: Survey) -> None:
    """Any image may have been moved into a folder that could not be listed."""
    hiding = [
        section.name(path)
        for section in survey.sections
        for path in survey.unreadable[section]
        if isinstance(section.source, Folder) and _may_hide_pictures(section.source, path)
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


def _drop_overlooked(writes: Writes, versions: Mapping[Source, object]) -> None:
    """Look for each file once more: it may have come since the scan, and a listing may err."""
    survey = writes.survey
    for items in chunks(survey.gone(), COMMIT_IMAGES):
        by_section = defaultdict(list)
        for item in items:
            by_section[item.section].append(item)
        for section, of_section in by_section.items():
            source = section.source
            if isinstance(source, Archive) and _has_changed(source, versions[source]):
                raise Conflict(
                    f"Nothing was pruned, because {source.path} changed during the job. "
                    "Run it again."
                )
            there = _there(section, of_section)
            for item in of_section:
                if item.path in there and not item.doubt:
                    survey.settle(item.image.id)
                    reason = "It was not listed, but is there. Index it again."
                    writes.result.warn(item.image.name, reason)


def _has_changed(archive: Archive, version: object) -> bool:
    try:
        return archive.version() != version
    except OSError:
        return True


def _there(section: Section, items: list[Unmatched]) -> set[bytes]:
    source = section.source
    paths = [item.path for item in items]
    if isinstance(source, Folder):
        return {path for path in paths if os.path.isfile(source.path / os.fsdecode(path))}
    return source.overlooked(paths)


def _warn_of_doubts(writes: Writes, doubts: Counter[tuple[Section, str]]) -> None:
    counts: Counter[Section] = Counter()
    examples: dict[Section, str] = {}
    for (section, doubt), count in doubts.items():
        counts[section] += count
        examples.setdefault(section, doubt)
    for section, count in counts.items():
        writes.result.warn(
            section.name(b"."),
            f"{count:,} of its images were not pruned, as their files may still exist: "
            f"{examples[section]}. Mend that, and prune again.",
        )
