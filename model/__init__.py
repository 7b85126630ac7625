"""Pixels in, descriptors out: no storage, no HTTP, no FAISS."""

from model import old_paths

old_paths.install(__name__)
