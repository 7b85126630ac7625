"""Where a source is: a path on this machine, or a URL in object storage."""

import os
import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from model.imaging import has_media_ending
from ticnn.types.errors import InvalidInput

ARCHIVE_ENDING = re.compile(r"\.(zip|tar|tar\.(gz|bz2|xz)|tgz|tbz2|txz)$", re.IGNORECASE)
SCHEME = "s3://"


@dataclass(frozen=True)
class Url:
    """An object, or a prefix. The key is taken to the letter: it has no escapes or wildcards."""

    bucket: str
    key: str  # a prefix is empty, or ends in a slash

    @classmethod
    def parse(cls, text: str) -> "Url":
        bucket, _, key = text[len(SCHEME) :].partition("/")
        if not re.fullmatch(r"[\w.-]+", bucket, re.ASCII):
            raise InvalidInput(  # without the text, which may hold a password
                "Write a source in object storage as s3://BUCKET/PREFIX. Credentials go in "
                "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and the server in AWS_ENDPOINT_URL."
            )
        url = cls(bucket, key)
        if url.is_dir() or ARCHIVE_ENDING.search(key) or has_media_ending(key):
            return url
        return cls(bucket, f"{key}/")

    def __str__(self) -> str:
        return f"{SCHEME}{self.bucket}/{self.key}"

    def __fspath__(self) -> str:
        return str(self)

    def __truediv__(self, inside: str | PurePosixPath) -> "Url":
        return Url(self.bucket, f"{self.key}{inside}")

    def is_dir(self) -> bool:
        return not self.key or self.key.endswith("/")

    @property
    def name(self) -> str:
        return self.key.rstrip("/").rpartition("/")[2] or self.bucket

    @property
    def parent(self) -> "Url":
        return Url(self.bucket, "".join(self.key.rstrip("/").rpartition("/")[:2]))


Location = Path | Url


def locate(given: Location | str) -> Location:
    """Only text can be a URL, so a path that was checked against some roots stays a path."""
    if isinstance(given, str):
        return Url.parse(given) if given.lower().startswith(SCHEME) else Path(given)
    return given


def absolute(location: Location) -> Location:
    return location if isinstance(location, Url) else Path(os.path.abspath(location))
