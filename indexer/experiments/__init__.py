"""Runs an experiment by name. Table 4 is here since it needs archives, SIFT and FAISS."""
