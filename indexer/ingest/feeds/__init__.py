"""Feeds of products: reading their formats, and syncing a source with one."""
