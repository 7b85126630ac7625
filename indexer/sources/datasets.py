"""Resumable downloads of the official data sets."""

import hashlib
import re
import zipfile
from dataclasses import dataclass
from pathlib import Path

import httpx

from ticnn.types.errors import SourceError, unknown_choice
from ticnn.types.progress import Progress, Reporter, silent

ATTEMPTS = 4  # in a row without a new byte
_LIACS = "https://press.liacs.nl/mirflickr"


@dataclass(frozen=True)
class Download:
    url: str
    md5: str | None = None

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]


DATASETS = {
    "ukbench": [Download("https://archive.org/download/ukbench/ukbench.zip")],
    "mirflickr25k": [
        Download(f"{_LIACS}/mirflickr25k.v3b/mirflickr25k.zip", "a23d0a8564ee84cda5622a6c2f947785")
    ],
    "mirflickr1m": [Download(f"{_LIACS}/mirflickr1m.v3b/images{part}.zip") for part in range(10)],
}


def fetch(
    name: str, folder: Path, mirror: str | None = None, report: Reporter = silent
) -> list[Path]:
    """Download a data set's archives into `folder`. `mirror` is a URL that holds the same files."""
    if name not in DATASETS:
        raise unknown_choice("data set", name, DATASETS)
    downloads = DATASETS[name]
    if mirror:
        downloads = [Download(f"{mirror.rstrip('/')}/{item.name}", item.md5) for item in downloads]
    return [download(item, folder, report) for item in downloads]


def download(item: Download, folder: Path, report: Reporter = silent) -> Path:
    """The file gets its real name only once it is whole and checked."""
    target = folder / item.name
    partial = folder / f"{item.name}.part"
    if target.exists():
        return target
    folder.mkdir(parents=True, exist_ok=True)
    partial.touch()
    failures = 0
    furthest = 0
    while True:
        try:
            _continue(item, partial, report)
            break
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            size = partial.stat().st_size
            failures = 0 if size > furthest else failures + 1
            furthest = max(furthest, size)
            if failures >= ATTEMPTS or not isinstance(error, httpx.TransportError):
                reason = str(error).partition("\n")[0]
                raise SourceError(
                    f"Could not download {item.url}: {reason}. Run the command again to resume, "
                    "or name another server with --mirror."
                ) from error
    _verify(item, partial)
    return partial.replace(target)


def _continue(item: Download, partial: Path, report: Reporter) -> None:
    have = partial.stat().st_size
    headers = {"Accept-Encoding": "identity", **({"Range": f"bytes={have}-"} if have else {})}
    with httpx.stream(
        "GET", item.url, headers=headers, follow_redirects=True, timeout=60
    ) as response:
        if response.status_code == httpx.codes.REQUESTED_RANGE_NOT_SATISFIABLE:
            return  # nothing is left to fetch
        response.raise_for_status()
        # A server that ignores the range sends everything again.
        start = re.match(r"bytes (\d+)-", response.headers.get("content-range", ""))
        have = min(have, int(start[1])) if start else 0
        length = response.headers.get("content-length")
        total = have + int(length) if length else None
        with partial.open("r+b") as file:
            file.truncate(file.seek(have))
            for block in response.iter_bytes():
                have += file.write(block)
                report(Progress(item.name, have, total))


def _verify(item: Download, partial: Path) -> None:
    fault = None
    if not zipfile.is_zipfile(partial):
        fault = "is not a whole zip archive"
    elif item.md5:
        with partial.open("rb") as file:
            digest = hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False))
        if digest.hexdigest() != item.md5:
            fault = "has the wrong MD5 checksum"
    if fault:
        partial.unlink()
        raise SourceError(f"The download from {item.url} {fault}, and was deleted. Try again.")
