"""Describing, checking and copying a collection."""
