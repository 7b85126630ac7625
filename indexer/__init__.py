"""Descriptors in, answers out: no HTTP. The door is `indexer.collection.Collection`."""

from model import old_paths

old_paths.install(__name__)
