"""Pixels in, descriptors out: no storage, no HTTP, no FAISS."""
