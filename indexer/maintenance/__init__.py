"""Describing, checking and copying a collection, and removing from it."""
