"""Paths as Windows writes them. Nothing here touches a disk, so it runs on any system."""

import os

from indexer.ingest.scan.lost_files import folders_of
from indexer.ingest.scan.sections import enclosing
from indexer.records import SourceRecord


def test_a_folder_lies_inside_its_source(monkeypatch):
    sources = [
        SourceRecord(1, "photos", rb"D:\photos", True),
        SourceRecord(2, "root", b"E:\\", True),
        SourceRecord(3, "share", b"\\\\nas\\share\\", True),
        SourceRecord(4, "bucket", b"s3://bucket/a/", True),
    ]
    folders = [rb"D:\photos\2024\May", rb"E:\a", rb"\\nas\share\a", rb"D:\photos2"]
    folders += [rb"s3://bucket/a/b\c/"]  # where a backslash is part of a name
    with monkeypatch.context() as patch:
        patch.setattr(os, "sep", "\\")
        found = [each for folder in folders for each in enclosing(folder, sources)]
    assert [(source.id, prefix) for source, prefix in found] == [
        (1, b"2024/May/"),
        (2, b"a/"),
        (3, b"a/"),
        (4, rb"b\c/"),
    ]


def test_an_archives_names_need_not_be_utf8(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsdecode", lambda path: path.decode("utf-8", "surrogatepass"))
        folders = list(folders_of(b"caf\xe9/a/b.jpg"))
    assert folders == [b"caf\xe9/a", b"caf\xe9", b"."]
