"""The experiments of both papers. Only the retrieval table needs FAISS."""
