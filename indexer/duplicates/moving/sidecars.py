"""The files beside a picture that describe it, and so must move with it."""

import os
from collections import defaultdict
from collections.abc import Container
from pathlib import Path

from model.imaging import has_media_ending
from model.imaging.facts import xmp

ENDINGS = (".xmp", ".aae", ".pp3", ".dop")  # and the edits of Apple Photos, RawTherapee and DxO


class Sidecars:
    """It lists each folder once, so it serves one plan or one move."""

    def __init__(self) -> None:
        self._folders: dict[Path, dict[str, list[Path]]] = {}

    def of(self, picture: Path, gone: Container[Path] = ()) -> list[Path]:
        """`a.jpg.xmp` goes with `a.jpg`. So does `a.xmp`, unless another `a.*` still needs it.

        The files that are `gone` count as moved already.
        """
        own = self._with_stem(picture.parent, picture.name)
        alike = [path for path in self._with_stem(picture.parent, picture.stem) if path not in gone]
        is_shared = any(path != picture and has_media_ending(path.name) for path in alike)
        found = list(filter(_is_sidecar, own))
        for path in filter(_is_sidecar, alike):
            stated = _stated_ending(path)
            owners = [other for other in alike if other.suffix.lower() == stated]
            if picture in owners if owners else not is_shared:
                found.append(path)
        return list(dict.fromkeys(found))

    def _with_stem(self, folder: Path, stem: str) -> list[Path]:
        if folder not in self._folders:
            by_stem = defaultdict(list)
            for path in sorted(folder.iterdir()) if folder.is_dir() else ():
                by_stem[path.stem].append(path)
            self._folders[folder] = by_stem
        return list(filter(os.path.lexists, self._folders[folder].get(stem, ())))


def _is_sidecar(path: Path) -> bool:
    return path.suffix.lower() in ENDINGS and path.is_file() and not path.is_symlink()


def _stated_ending(sidecar: Path) -> str | None:
    """An XMP file may say which of several pictures it is for."""
    if sidecar.suffix.lower() != ".xmp" or sidecar.stat().st_size > xmp.MAX_BYTES:
        return None
    ending = xmp.sidecar_extension(sidecar.read_bytes())
    return ending and f".{ending}"
