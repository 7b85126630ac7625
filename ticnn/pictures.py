"""A picture in any of the forms that callers have, as the bytes of a file."""

import hashlib
import io
import os
from collections.abc import Callable
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from ticnn.types.errors import BadImage, InvalidInput

Picture = (
    str | os.PathLike[str] | bytes | bytearray | memoryview | IO[bytes] | Image.Image | NDArray[Any]
)

PNG_MODES = ("1", "L", "LA", "P", "RGB", "RGBA", "I;16", "I;16B")
TIFF_MODES = ("CMYK", "F", "I", "I;16L", "LAB")


def file_bytes(picture: Picture, check_size: Callable[[int], None] = lambda _: None) -> bytes:
    """`check_size` may raise, to refuse a file on the disk before it is read."""
    if isinstance(picture, bytes | bytearray | memoryview):
        return bytes(picture)
    if isinstance(picture, str | os.PathLike):
        return _read_path(os.fspath(picture), check_size)
    if isinstance(picture, Image.Image):
        return _encode(picture)
    if hasattr(picture, "read"):
        return _read_file(picture)
    if hasattr(picture, "__array__") and np.ndim(picture) > 0:
        return _encode(_from_array(np.asarray(picture)))
    raise InvalidInput(
        f"A picture is a path, bytes, a binary file, a Pillow image or an array, not "
        f"{type(picture).__name__}. To search from a stored image, use similar()."
    )


def upload_name(name: str | None, picture: Picture, data: bytes) -> str:
    """`name`, or else that of the picture's file, or else one that follows from its bytes."""
    if name == "":
        raise InvalidInput("The name is empty. Give one, or pass None for the file's own.")
    if name is not None:
        return str(name)
    path = picture if isinstance(picture, str | os.PathLike) else getattr(picture, "name", None)
    if isinstance(path, str | os.PathLike):
        return os.fsencode(os.path.basename(path)).decode(errors="backslashreplace")
    return f"upload-{hashlib.sha256(data).hexdigest()[:16]}"


def _read_path(path: str, check_size: Callable[[int], None]) -> bytes:
    if path.startswith(("http://", "https://")):
        raise InvalidInput("ticnn does not fetch URLs. Download the picture and pass its bytes.")
    with open(os.path.expanduser(path), "rb") as file:
        check_size(os.fstat(file.fileno()).st_size)
        return file.read()


def _read_file(file: Any) -> bytes:
    if isinstance(file, io.TextIOBase):
        raise InvalidInput("The file is open in text mode. Open it with 'rb'.")
    if hasattr(file, "seekable") and file.seekable():
        file.seek(0)  # as Pillow does, so that a buffer can be passed straight after `save`
    return bytes(file.read())


def _encode(image: Image.Image) -> bytes:
    """Losslessly, upright and with its colour profile, so that it scores as its file would."""
    if 0 in image.size:
        raise BadImage(f"The picture is empty: {image.width} x {image.height} pixels.")
    try:
        upright = ImageOps.exif_transpose(image)
    except (OSError, ValueError) as error:  # Pillow reads the pixels only now
        raise BadImage(f"Pillow cannot load the picture ({error}). Pass its path.") from error
    if upright.mode not in PNG_MODES + TIFF_MODES:
        upright = upright.convert("RGBA" if upright.has_transparency_data else "RGB")
    file = io.BytesIO()
    upright.save(file, "PNG" if upright.mode in PNG_MODES else "TIFF", compress_level=1)
    return file.getvalue()


def _from_array(array: NDArray[Any]) -> Image.Image:
    """(height, width) for grey, or (height, width, channels) for grey, RGB or RGBA."""
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[:, :, 0]
    if array.size == 0 or array.ndim < 2 or array.shape[2:] not in ((), (3,), (4,)):
        raise InvalidInput(
            f"An array must have the shape (height, width) or (height, width, 3 or 4), not "
            f"{array.shape}. If its channels come first, pass np.moveaxis(array, 0, -1)."
        )
    return Image.fromarray(_eight_bits(array))


def _eight_bits(array: NDArray[Any]) -> NDArray[np.uint8]:
    if array.dtype == np.uint8:
        return array
    if array.dtype.kind not in "biuf":
        raise InvalidInput(f"An array must hold numbers, not {array.dtype}.")
    white = 1 if array.dtype.kind in "bf" else 65535 if array.dtype == np.uint16 else 255
    if not 0 <= array.min() <= array.max() <= white:
        raise InvalidInput(
            f"An array of {array.dtype} must lie between 0 and {white}, and this one runs from "
            f"{array.min()} to {array.max()}. Scale it, or convert it to uint8."
        )
    scaled: NDArray[np.uint8] = np.rint(array * np.float32(255 / white)).astype(np.uint8)
    return scaled
