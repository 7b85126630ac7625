"""The photos that a model is trained on."""

import copy
import hashlib
import logging
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

from model.files import walk
from model.imaging import Decoder, Picture, has_picture_ending
from ticnn.types.errors import InvalidInput, TicnnError

log = logging.getLogger(__name__)


class Photos:
    """The pictures under a folder. A picture's class is its first subfolder.

    `groups` names the thing that a picture shows, by its path below `root` with forward slashes.
    A picture without an entry is a group of its own.
    """

    def __init__(self, root: Path, groups: Mapping[str, str] | None = None) -> None:
        if not root.is_dir():
            raise InvalidInput(f"{root} is not a folder. Give a folder of photos to train on.")
        found = walk(root, lambda path, error: log.warning("Skipped %s: %s", path, error))
        self.root = root
        self.paths = [
            path.relative_to(root)
            for path in found
            if has_picture_ending(path.name) and os.path.isfile(path)
        ]
        if len(self.paths) < 2:
            raise InvalidInput(f"Training needs at least two pictures; {root} has fewer.")
        keys = [(groups or {}).get(path.as_posix(), path) for path in self.paths]
        numbers = {key: number for number, key in enumerate(dict.fromkeys(keys))}
        self.groups = [numbers[key] for key in keys]
        self._unreadable: set[int] = set()

    def __len__(self) -> int:
        return len(self.paths)

    @property
    def has_pairs(self) -> bool:
        """Whether any two pictures are known to show the same thing."""
        return len(set(self.groups)) < len(self)

    def subset(self, positions: Sequence[int]) -> Self:
        part = copy.copy(self)
        part.paths = [self.paths[position] for position in positions]
        part.groups = [self.groups[position] for position in positions]
        part._unreadable = set()
        return part

    def digest(self) -> str:
        """A hash of the pictures' names, and of their groups."""
        names = b"\0".join(map(os.fsencode, self.paths))
        groups = str(self.groups).encode() if self.has_pairs else b""
        return hashlib.sha256(names + groups).hexdigest()

    def labels(self) -> list[int]:
        """The number of each picture's class."""
        folders = [path.parts[0] if len(path.parts) > 1 else None for path in self.paths]
        if None in folders or len(set(folders)) < 2:
            raise InvalidInput(
                f"The softmax objective needs every picture in {self.root} to be in one of at "
                "least two class folders. Use --objective contrastive for unlabelled pictures."
            )
        numbers = {name: number for number, name in enumerate(dict.fromkeys(folders))}
        return [numbers[name] for name in folders]

    def read(self, start: int, side: int) -> tuple[int, Picture]:
        """The first readable picture from `start` on, and its position."""
        for offset in range(len(self)):
            index = (start + offset) % len(self)
            if index in self._unreadable:
                continue
            path = self.root / self.paths[index]
            try:
                return index, Decoder().decode(path.read_bytes(), side)
            except (TicnnError, OSError) as error:
                log.warning("Skipped %s: %s", path, error)
                self._unreadable.add(index)
        raise InvalidInput(f"None of the pictures in {self.root} can be read.")
