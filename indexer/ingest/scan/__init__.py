"""Finding out what has changed in the sources, and storing the new and changed files."""
