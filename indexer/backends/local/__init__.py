"""A collection in a directory: SQLite, FAISS and file locks."""
