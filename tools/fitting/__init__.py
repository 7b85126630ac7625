"""Making the two files that rerank ships with, from any folder of photos."""
