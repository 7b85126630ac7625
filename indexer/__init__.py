"""Descriptors in, answers out: no HTTP. The door is `indexer.collection.Collection`."""
