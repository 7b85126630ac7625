"""What callers pass, turned into plain values. Pictures are in `pictures.py`."""

import json
import math
import operator
import os
from collections.abc import Iterable, Mapping
from typing import Any, SupportsFloat, SupportsIndex

from ticnn.types.errors import InvalidInput
from ticnn.types.images import Image
from ticnn.types.metadata import Metadata, Scalar
from ticnn.types.results import Result

PathLike = str | os.PathLike[str]
Sources = PathLike | Iterable[PathLike]
Names = str | Iterable[str]
Filters = str | Iterable[str] | Mapping[str, Any]
ImageOrId = Image | Result | SupportsIndex


def native(value: Any) -> Any:
    """A NumPy or PyTorch scalar as Python's own, and an array as a list. Others pass unchanged."""
    return value.tolist() if hasattr(value, "tolist") else value


def whole_number(value: SupportsIndex, name: str) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise InvalidInput(f"{name} must be a whole number, not {value!r}.") from None


def id_of(image: ImageOrId) -> int:
    if isinstance(image, Image | Result):
        return image.id
    if isinstance(image, str):
        raise InvalidInput(f"{image!r} is not an id. To find an image by its name, use named().")
    return whole_number(image, "An image's id")


def ids_of(images: Iterable[ImageOrId]) -> list[int]:
    if isinstance(images, str) or not isinstance(images, Iterable):
        raise InvalidInput("Give a list of images or of their ids.")
    return [id_of(image) for image in images]


def expanded(path: PathLike) -> str:
    """No shell stands between the caller and us to expand a ~."""
    return os.path.expanduser(os.fsdecode(path))


def corners(box: Iterable[SupportsFloat]) -> tuple[float, float, float, float]:
    try:
        x0, y0, x1, y1 = map(float, box.split(",") if isinstance(box, str) else box)
    except (TypeError, ValueError):
        raise InvalidInput(f"The box {box!r} is not four numbers: x0,y0,x1,y1.") from None
    return x0, y0, x1, y1


def source_list(sources: Sources) -> list[str]:
    several = isinstance(sources, Iterable) and not isinstance(sources, str | bytes)
    given: list[Any] = list(sources) if several else [sources]  # type: ignore[arg-type]
    try:
        return [os.fsdecode(source) for source in given]
    except TypeError:
        raise InvalidInput(
            "A source is the path of a folder, an archive or a picture. "
            "To store a picture that is in memory, use add()."
        ) from None


def name_list(names: Names) -> list[str]:
    several = isinstance(names, Iterable) and not isinstance(names, str)
    given = list(names) if several else [names]
    if not all(isinstance(name, str) and name for name in given):
        raise InvalidInput(
            "A name is empty, or no text. Give full names, such as 'photos/a.jpg'. "
            "For an id, use delete()."
        )
    return list(dict.fromkeys(map(str, given)))


def vector_names(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(native(names))


def vector_rows(vectors: Any) -> list[list[float]]:
    """One vector or several, as lists that JSON can hold."""
    import numpy as np

    try:
        rows = np.atleast_2d(np.asarray(vectors, np.float64))
    except (TypeError, ValueError):
        raise InvalidInput("Vectors must be lists of numbers, all of one length.") from None
    if rows.ndim != 2 or not rows.size or not np.isfinite(rows).all():
        raise InvalidInput("Vectors must have the shape (N, D), and hold only finite numbers.")
    return list(rows.tolist())


def words(text: str) -> str:
    if not isinstance(text, str):
        raise InvalidInput(f"Give words, not a {type(text).__name__}. For a picture, use search().")
    return text


def native_metadata(metadata: Mapping[str, Any]) -> Metadata:
    if not isinstance(metadata, Mapping):
        raise InvalidInput("Metadata must be a dict, such as {'sku': '00123'}.")
    fields: Metadata = {}
    for field, given in metadata.items():
        value = native(given)
        if isinstance(value, list | tuple):
            fields[field] = [_native_value(field, member) for member in value]
        else:
            fields[field] = _native_value(field, value)
    return fields


def _native_value(field: str, given: Any) -> Scalar:
    value = native(given)
    if not isinstance(value, str | int | float | None):
        raise InvalidInput(
            f"Metadata must be flat, but {field!r} is a {type(value).__name__}. "
            "Use text, a number, true, false, none or a list of those."
        )
    if isinstance(value, float) and not math.isfinite(value):
        raise InvalidInput(f"The metadata field {field!r} is {value}. Use None for no value.")
    return value


def filter_texts(filters: Filters | None) -> list[str]:
    """One filter, several, or a dict of the wanted values, as texts such as `colour=red|blue`."""
    if filters is None:
        return []
    if isinstance(filters, Mapping):
        return [f"{field}={_alternatives(native(wanted))}" for field, wanted in filters.items()]
    several = isinstance(filters, Iterable) and not isinstance(filters, str)
    texts = list(filters) if several else [filters]
    if not all(isinstance(text, str) for text in texts):
        raise InvalidInput(
            f"A filter is text such as 'price<=20', a list of such, or a dict, not {filters!r}."
        )
    return list(map(str, texts))


def _alternatives(wanted: Any) -> str:
    values = wanted if isinstance(wanted, list | tuple | set | frozenset) else [wanted]
    texts = [
        value if isinstance(value, str) else json.dumps(value) for value in map(native, values)
    ]
    return "|".join(text.replace("|", "\\|") for text in texts)
