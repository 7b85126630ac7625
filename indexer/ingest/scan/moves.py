"""Following images to the files that now have their bytes.

This comes before any content is stored. Otherwise a file that has taken another's name would
look like an edit of it, and get its id and metadata.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from itertools import product

from indexer.execution.threads import chunks
from indexer.ingest.reader import Reader
from indexer.ingest.scan.sections import Section
from indexer.ingest.scan.survey import ScannedFile, Survey, Unmatched
from indexer.ingest.scan.writes import Writes
from indexer.records import Image, RemovedImage
from indexer.sources import Entry
from ticnn.types.progress import Progress, Reporter

COMMIT_MOVES = 512
REPORT_FILES = 64
VANISHED = "The file vanished during the job."
CHANGED = "The file changed during the job. Index it again."

# Among identical files, an image goes to the one that is most like its old file in name and time.
# Each function takes a name's parts and a time, and gives a key that must be equal.
Likeness = Callable[[list[str], int], object]
_LIKENESSES: list[Likeness] = [
    lambda parts, time: (tuple(parts[-2:]), time),
    lambda parts, time: (parts[-1], time),
    lambda parts, time: time,
    lambda parts, time: tuple(parts[-2:]),
    lambda parts, time: parts[-1],
    lambda parts, time: None,
]


def follow_moves(writes: Writes, reader: Reader, report: Reporter) -> None:
    survey = writes.survey
    if not survey.has_unmatched():
        return
    _compare(writes, reader, report)
    survey.doubt_own_unread()
    for images, files in survey.by_content():
        for image, file in _pairs(images, files):
            survey.set_target(image.id, file.name)
    survey.doubt_any_unread()
    done = 0
    for ids in chunks(survey.with_targets(), COMMIT_MOVES):
        with writes.transaction():
            for image_id in ids:
                _move_chain(writes, image_id)
        done += len(ids)
        report(Progress("moving", done))


def _compare(writes: Writes, reader: Reader, report: Reporter) -> None:
    """Hash the new and changed files that could, by their size, be an unmatched image."""
    survey = writes.survey
    counts = {section: survey.count_to_compare(section) for section in survey.sections}
    total = sum(counts.values())
    done = 0
    report(Progress("comparing", done, total))
    for section in filter(counts.get, survey.sections):
        with closing(reader.hashes(section.source, _to_compare(survey, section))) as readings:
            for reading in readings:
                entry = reading.entry
                name = section.name(entry.path)
                file = survey.file(name)
                if reading.content and file and file.is_as_scanned(entry, reading.content):
                    survey.note_hash(name, reading.content.sha256)
                else:
                    survey.note_unread(name)
                    writes.result.fail(name, reading.error or CHANGED)
                done += 1
                if done % REPORT_FILES == 0:
                    report(Progress("comparing", done, total))
        for name in survey.note_vanished(section):
            writes.result.fail(name, VANISHED)


def _to_compare(survey: Survey, section: Section) -> Iterator[Entry]:
    for entry in section.source.entries(lambda *_: None):  # the scan has reported those errors
        if survey.take_to_compare(section.name(entry.path)):
            yield entry


def _pairs(items: list[Unmatched], files: list[ScannedFile]) -> Iterator[tuple[Image, ScannedFile]]:
    """Give each of some identical images one of the files that have their bytes."""
    free = {file.name: file for file in files}
    images = []
    for item in items:
        if item.image.name in free:
            yield item.image, free.pop(item.image.name)
        elif item.doubt is None:
            images.append(item.image)
    # An excluded copy never takes the last file from an image that is in the collection.
    spare = len(free) - sum(not isinstance(image, RemovedImage) for image in images)
    for likeness, same_source in product(_LIKENESSES, [True, False]):
        key = partial(_key, likeness, same_source)
        alike: dict[object, deque[ScannedFile]] = defaultdict(deque)
        for file in free.values():
            alike[key(file.name, file.mtime_ns)].append(file)
        unpaired = []
        for image in images:
            assert image.origin is not None
            candidates = alike[key(image.name, image.origin.mtime_ns)]
            is_removed = isinstance(image, RemovedImage)
            if candidates and (spare > 0 or not is_removed):
                spare -= is_removed
                yield image, free.pop(candidates.popleft().name)
            else:
                unpaired.append(image)
        images = unpaired
        if not images or not free:
            return


def _key(likeness: Likeness, same_source: bool, name: str, time: int) -> object:
    parts = name.split("/")
    return likeness(parts, time), parts[0] if same_source else None


def _move_chain(writes: Writes, image_id: int) -> None:
    """Move an image, after the one that has its new name, and so on. All move, or none does."""
    survey = writes.survey
    item = survey.unmatched(image_id)
    if item is None or item.target is None:  # it was part of an earlier chain
        return
    holder = writes.holder(item.image.name)
    if not item.is_still(holder):
        survey.settle(image_id)
        return
    chain: list[tuple[Image, ScannedFile]] = []
    while holder and item and item.target:
        file = survey.file(item.target)
        assert file is not None
        chain.append((holder, file))
        holder = writes.holder(item.target)
        if holder is None or holder.id == image_id:
            break
        item = survey.unmatched(holder.id)
        doubt = item.doubt if item and item.is_still(holder) else f"{holder.name} is taken"
        if doubt:
            for image, _ in chain:
                survey.doubt(image.id, doubt)
            return
    if holder and holder.id != image_id:
        writes.displace(holder, by=chain[-1][0])
    elif holder and len(chain) > 1:  # a swap, or a longer cycle
        writes.park(holder)
    for image, file in reversed(chain):
        writes.relocate(image, file.name, file.section.origin(file.path, file.mtime_ns))
        if not isinstance(image, RemovedImage) or image.excluded:
            survey.take(file.name)
        elif writes.result.dry_run:  # a real run has yet to embed it, and counts it then
            survey.take(file.name)
            writes.forecast.add(file.name, (), image)
            writes.result.added += 1
            writes.result.restored += 1
