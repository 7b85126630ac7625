"""The FAISS index: a cache of the descriptors in the store."""
