"""The work on images that are stored already. Each stage is one file; see `stage.py`."""
