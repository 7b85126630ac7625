"""The requests to an S3 server, and what their failures mean to the user."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import IO, Any

from aiobotocore.session import AioSession
from botocore.exceptions import NoCredentialsError, PartialCredentialsError, ProfileNotFound
from s3fs import S3FileSystem
from s3fs.utils import FileExpired

from indexer.sources.base import Unreachable
from indexer.sources.locations import Url
from ticnn.types.errors import SourceError

PAGE = 1000
READ_AHEAD = 2 << 20
CONNECTIONS = 128

Facts = dict[str, Any]  # of one object, under S3's names: Key, Size, LastModified, ETag

CHANGED = "The object changed while it was read. Index it again."
# These concern one object. Any other failure would meet every later request too.
OF_ONE_OBJECT = {
    "NoSuchKey": "The object is gone.",
    "AccessDenied": "It cannot be read: access is denied.",
    "InvalidObjectState": "It is in archival storage. Restore it first.",
    "InvalidRange": CHANGED,
}
CREDENTIALS = "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE"


def listing(prefix: Url, page: int = PAGE) -> Iterator[Facts]:
    """Every object under `prefix`. The listings of s3fs itself are held in memory whole."""
    request = {"Bucket": prefix.bucket, "Prefix": prefix.key, "MaxKeys": page}
    while True:
        with _explained(prefix):
            answer = _client().call_s3("list_objects_v2", **request)
        yield from answer.get("Contents", ())
        if not answer.get("IsTruncated"):
            return
        request["ContinuationToken"] = answer["NextContinuationToken"]


def facts(url: Url) -> Facts:
    with _explained(url):
        answer = _client().call_s3("head_object", Bucket=url.bucket, Key=url.key)
    return {**answer, "Key": url.key, "Size": answer["ContentLength"]}


def exists(url: Url) -> bool:
    with _explained(url):
        try:
            _client().call_s3("head_object", Bucket=url.bucket, Key=url.key)
        except FileNotFoundError:
            return False
    return True


def read(url: Url, size: int) -> bytes:
    """An object that should have `size` bytes. If it has grown, the rest is not fetched."""
    if "?versionId=" in url.key:  # s3fs would read the key that stands before it
        raise SourceError("A key that holds '?versionId=' cannot be read. Rename the object.")
    with _explained(url, OF_ONE_OBJECT):
        data: bytes = _client().cat_file(str(url), start=0, end=size + 1) if size else b""
    if len(data) != size:
        raise SourceError(CHANGED)
    return data


def blocks(url: Url, size: int) -> Iterator[bytes]:
    """The same as `read`, a little at a time."""
    if size <= READ_AHEAD:
        yield read(url, size)
        return
    for start in range(0, size, READ_AHEAD):
        with _explained(url, OF_ONE_OBJECT):
            yield _client().cat_file(str(url), start=start, end=min(start + READ_AHEAD, size))


def open_object(url: Url) -> IO[bytes]:
    return io.BufferedReader(_Object(url))


class _Object(io.RawIOBase):
    """Fails with `Unreachable`: zipfile and tarfile would take an OSError for a damaged archive."""

    def __init__(self, url: Url) -> None:
        self._url = url
        with _explained(url):
            self._file = _client().open(str(url), block_size=READ_AHEAD)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        try:
            return int(self._file.seek(offset, whence))
        except ValueError as error:  # before the start; zipfile expects what a real file raises
            raise OSError(str(error)) from error

    def readinto(self, buffer: Any) -> int:
        with _explained(self._url):
            return int(self._file.readinto(buffer))


def _client() -> Any:
    return _connect(frozenset(item for item in os.environ.items() if item[0].startswith("AWS_")))


@lru_cache(maxsize=1)
def _connect(settings: frozenset[tuple[str, str]]) -> Any:
    session = AioSession()
    # botocore's last resort for credentials is to try EC2's metadata address, on any machine.
    if dict(settings).get("AWS_EC2_METADATA_DISABLED", "").lower() != "false":
        session.get_component("credential_provider").remove("iam-role")
    client = S3FileSystem(
        session=session,
        skip_instance_cache=True,
        use_listings_cache=False,
        config_kwargs={"retries": {"mode": "standard"}, "max_pool_connections": CONNECTIONS},
    )
    client.retries = 2  # these multiply botocore's own
    return client


@contextmanager
def _explained(url: Url, of_one_object: dict[str, str] | None = None) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # s3fs, botocore and aiohttp each have their own
        response = getattr(error.__cause__, "response", None) or {}
        code = response.get("Error", {}).get("Code", "")
        if of_one_object and code in of_one_object:
            raise SourceError(of_one_object[code]) from error
        _connect.cache_clear()  # the next request looks for credentials again
        raise Unreachable(f"{url} {_cause(error, code)}") from error


def _cause(error: Exception, code: str) -> str:
    """Without the library's own text, which can quote the endpoint and its password."""
    if isinstance(error, NoCredentialsError | PartialCredentialsError | ProfileNotFound):
        return f"needs credentials, and none were found. Set {CREDENTIALS}."
    if isinstance(error, PermissionError):
        return f"was refused ({code}). Check {CREDENTIALS}, and their right to list and read it."
    if isinstance(error, FileExpired):
        return "was replaced while it was read. Index it again."
    if code == "NoSuchBucket":
        return "is in a bucket that does not exist. Check its name, and AWS_ENDPOINT_URL."
    if isinstance(error, FileNotFoundError):
        return "does not exist. Check the bucket and the key."
    return (
        f"cannot be reached ({code or type(error).__name__}). "
        "Check AWS_ENDPOINT_URL and the server, then try again."
    )
