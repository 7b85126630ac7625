"""Where a source is: a path on this machine, a URL in object storage, or a feed's URL."""

import os
import re
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from model.imaging import has_media_ending
from ticnn.types.errors import InvalidInput, SourceError

ARCHIVE_ENDING = re.compile(r"\.(zip|tar|tar\.(gz|bz2|xz)|tgz|tbz2|txz)$", re.IGNORECASE)
FEED_ENDING = re.compile(r"\.(csv|tsv|txt|xml|rss|atom|jsonl|ndjson)(\.gz)?$", re.IGNORECASE)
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


@dataclass(frozen=True)
class Web:
    """A feed's URL. As text, and so in logs and messages, it has no password or token."""

    url: str = field(repr=False)
    masked: str
    name: str  # of its file without the ending, or else of its host

    @classmethod
    def parse(cls, text: str) -> "Web":
        from indexer.sources.web import urls  # httpx is slow to import

        try:
            url = urls.parse(text).copy_with(fragment=None)
        except SourceError:
            raise InvalidInput("A feed's address is not a valid URL. Check it.") from None
        stem = PurePosixPath((urls.file_name(url) or "").removesuffix(".gz")).stem
        return cls(str(url), urls.masked(url), stem.strip() or url.host)

    def __str__(self) -> str:
        return self.masked

    def __fspath__(self) -> str:
        return self.masked

    def __truediv__(self, inside: str | PurePosixPath) -> "Web":
        return replace(self, masked=f"{self}/{inside}")

    def is_dir(self) -> bool:
        return False

    @property
    def parent(self) -> "Web":
        return self


Location = Path | Url | Web


def locate(given: Location | str) -> Location:
    """Only text can be a URL, so a path that was checked against some roots stays a path."""
    if not isinstance(given, str):
        return given
    if is_web(given):
        return Web.parse(given)
    return Url.parse(given) if given.lower().startswith(SCHEME) else Path(given)


def is_web(text: str) -> bool:
    return text.lower().startswith(("http://", "https://"))


def is_feed(location: Location) -> bool:
    """A file is one by its ending."""
    if isinstance(location, Path):
        return bool(FEED_ENDING.search(location.name)) and not os.path.isdir(location)
    return isinstance(location, Web)


def absolute(location: Location) -> Location:
    return Path(os.path.abspath(location)) if isinstance(location, Path) else location
