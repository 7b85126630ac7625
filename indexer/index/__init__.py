"""The search index, FAISS or pgvector: a cache of the descriptors in the store."""
