"""What each module of commands offers to `main.py`."""

from collections.abc import Callable

Commands = dict[str, Callable[..., None]]  # by their names on the command line
