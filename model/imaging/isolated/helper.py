"""A helper process. It answers pickled calls on its standard input, until that closes."""

import io
import sys
from importlib import import_module
from typing import Any

from model.imaging import stills
from model.imaging.isolated import DiskFile, Document
from model.imaging.picture import named_errors
from model.imaging.request import Request
from model.processes import answer_calls
from ticnn.types.errors import BadImage, TicnnError

MEMORY = 6 << 30
PACKAGES = {"pillow_jxl": "pillow-jxl-plugin", "psd_tools": "psd-tools"}  # by their modules


class Helper:
    def __init__(self) -> None:
        self._file: tuple[str, bytes | DiskFile] = ("", b"")  # its kind and itself
        self._document: Document | None = None

    def answer(self, file: tuple[str, bytes | DiskFile] | None, question: Request | str) -> Any:
        """Answers a request with a picture, and a part's name with the parts after that one.

        `file` is None if the question is about the same file as the last.
        """
        if file is not None:
            self._file = file
            self._document = None
        try:
            with named_errors():
                document = self._document or _open(*self._file)
                self._document = None  # a failure may leave it in any state
                if isinstance(question, str):
                    answer: Any = document.parts_after(question)
                else:
                    stills.allow_pixels(question.max_pixels)
                    answer = document.picture(question)
        except TicnnError as error:
            return error
        self._document = document
        return answer


def _open(kind: str, file: bytes | DiskFile) -> Document:
    try:
        module = import_module(f"model.imaging.{kind}")
    except ImportError as error:
        package = PACKAGES.get(error.name or "", error.name)
        raise BadImage(f"This kind of file needs the package {package}. Install it.") from error
    stream = io.BytesIO(file) if isinstance(file, bytes) else file.path.open("rb")
    document: Document = module.Reader(stream)
    return document


def main() -> None:
    if sys.platform == "linux":
        import resource

        inherited = resource.getrlimit(resource.RLIMIT_DATA)[0]
        limit = MEMORY if inherited == resource.RLIM_INFINITY else min(inherited, MEMORY)
        resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    answer_calls(Helper().answer)


if __name__ == "__main__":
    main()
