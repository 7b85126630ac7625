"""Folders, archives, object storage and feeds as streams of pictures. They are only ever read."""

from indexer.sources.archives import Archive
from indexer.sources.base import Entry, OnError, Source, Unreachable, printable
from indexer.sources.folders import Folder, OneFile
from indexer.sources.locations import ARCHIVE_ENDING
from indexer.sources.opening import natural_name, open_source, reopen
from indexer.sources.tars import Tar
from indexer.sources.zips import Zip

__all__ = [
    "ARCHIVE_ENDING",
    "Archive",
    "Entry",
    "Folder",
    "OnError",
    "OneFile",
    "Source",
    "Tar",
    "Unreachable",
    "Zip",
    "natural_name",
    "open_source",
    "printable",
    "reopen",
]
