"""Descriptors in, answers out: no HTTP. The way in is `indexer.engine.Engine`."""
