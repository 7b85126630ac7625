"""Descriptors of files, without a collection."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np

from indexer.execution.progress import Progress, Reporter, silent
from indexer.ingest.reading import Reader
from indexer.limits import Limits
from indexer.metadata.values import free_name
from indexer.records import Problem
from indexer.sources import natural_name, open_source, printable
from indexer.sources.locations import Location
from model.checkpoint import Checkpoint
from model.embedder import Embedder
from model.errors import InvalidInput
from model.files import replacing
from model.imaging import Decoder
from model.runtime import Compute

log = logging.getLogger(__name__)


@dataclass
class ExportResult:
    embedded: int = 0
    failed: list[Problem] = field(default_factory=list)


def export_descriptors(
    paths: Sequence[Path | str],
    out: Path,
    checkpoint: Checkpoint,
    *,
    compute: Compute = Compute(),
    limits: Limits = Limits(),
    report: Reporter = silent,
) -> ExportResult:
    """Write an .npz file with the arrays `names` (N,) and `descriptors` (N, D)."""
    if out.is_dir():
        raise InvalidInput(f"{out} is a folder. Name a file, such as {out}/descriptors.npz.")
    decoder = Decoder(limits.max_pixels, limits.decode_memory)
    reader = Reader(decoder, Embedder(lambda: checkpoint, compute), checkpoint.input_size, limits)
    sources = [(natural_name(path), open_source(path)) for path in paths]
    labels: dict[Location, str] = {}
    result, names = ExportResult(), []

    def fail(path: bytes, reason: str) -> None:
        result.failed.append(Problem(f"{label}/{printable(path)}", reason))
        log.warning("Skipped %s: %s", result.failed[-1].name, reason)

    with replacing(out) as scratch, TemporaryFile(dir=out.parent) as rows:
        for natural, source in sources:
            label = labels.setdefault(source.path, free_name(natural, labels.values()))
            with source:
                total, done = sum(1 for _ in source.entries(lambda *_: None)), 0
                for readings in reader.read(
                    source.entries(fail), sequential=source.sequential, distant=source.distant
                ):
                    for reading in readings:
                        if reading.content is None:
                            fail(reading.entry.path, str(reading.error))
                            continue
                        names.append(f"{label}/{printable(reading.entry.path)}")
                        rows.write(reading.content.descriptor.tobytes())
                        if reading.warning:
                            log.warning("%s: %s", names[-1], reading.warning)
                    done += len(readings)
                    report(Progress(label, done, total))
        rows.flush()
        shape = len(names), checkpoint.dimensions
        descriptors = (
            np.memmap(rows, np.float32, "r", shape=shape) if names else np.empty(shape, "f4")
        )
        with scratch.open("wb") as file:
            np.savez(file, names=np.array(names, dtype=str), descriptors=descriptors)
    result.embedded = len(names)
    return result
