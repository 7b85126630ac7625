"""Reading the data in a pickle without running anything that it names."""

import io
import pickle
from pathlib import Path
from typing import Any

import numpy as np

from ticnn.types.errors import InvalidInput

LARGEST_FILE = 64 << 20
NUMBER_TYPES = frozenset({"i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f4", "f8"})


class _NumberType:
    """Stands in for a NumPy dtype."""

    def __init__(self, code: str, *_: object) -> None:
        if code not in NUMBER_TYPES:
            raise pickle.UnpicklingError(f"it holds an array of the type {code!r}")
        self.code = code

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.code = (">" if state[1] == ">" else "<") + self.code[-2:]


class _Numbers(list[float]):
    """Stands in for a NumPy array."""

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.extend(_numbers(state[-1], state[-3]))


def _numbers(data: bytes | str, kind: _NumberType, *_: object) -> list[float]:
    raw = data.encode("latin-1") if isinstance(data, str) else bytes(memoryview(data))
    if kind.code[-2:] not in NUMBER_TYPES:
        raise pickle.UnpicklingError("it holds an array of an unknown type")
    return list(np.frombuffer(raw, kind.code).tolist())


# By the names under which NumPy pickles its numbers and arrays. Nothing is ever imported.
_STAND_INS = {
    "dtype": _NumberType,
    "ndarray": None,
    "_reconstruct": lambda *_: _Numbers(),
    "_frombuffer": _numbers,
    "scalar": lambda kind, data: _numbers(data, kind)[0],
    "encode": lambda text, _: text.encode("latin-1"),
    "bytes": lambda: b"",
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if name not in _STAND_INS:
            raise pickle.UnpicklingError(f"it would run {module}.{name}")
        return _STAND_INS[name]


def read_plain_pickle(path: Path) -> Any:
    """Dicts, lists, text and numbers. An array of numbers becomes a flat list."""
    try:
        if path.stat().st_size > LARGEST_FILE:
            raise InvalidInput(f"{path} is over the limit of {LARGEST_FILE >> 20} MiB.")
        data = path.read_bytes()
    except OSError as error:
        raise InvalidInput(f"Cannot read {path}: {error.strerror}.") from error
    try:
        return _Unpickler(io.BytesIO(data), encoding="latin-1").load()
    except Exception as error:  # the unpickler raises whatever the bytes lead it to
        raise InvalidInput(f"{path} is not a pickle of plain data: {error}.") from error
