"""Calls that need torch or FAISS, made in a process of their own where `openmp.py` demands it.

A function is named as "module:function", since importing its module may already load torch.
"""

import threading
import weakref
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from model.descriptor import Descriptors
from model.imaging import Pixels
from model.optional import require_torch
from model.processes import HelperProcess
from model.runtime.openmp import must_avoid_faiss, must_avoid_torch
from ticnn.types.errors import ModelError, TicnnError

if TYPE_CHECKING:
    from model.runtime import Runtime


def call_with_torch(function: str, *arguments: object) -> Any:
    require_torch()
    return _call(function, arguments, separately=must_avoid_torch())


def call_with_faiss(function: str, *arguments: object) -> Any:
    return _call(function, arguments, separately=must_avoid_faiss())


def open_with_torch(factory: str, *arguments: object) -> "Runtime":
    """The runtime that `factory` makes, or a proxy of it."""
    require_torch()
    if must_avoid_torch():
        return RuntimeProxy(factory, arguments)
    runtime: Runtime = resolve_name(factory)(*arguments)
    return runtime


def _call(function: str, arguments: Sequence[object], *, separately: bool) -> Any:
    if not separately:
        return resolve_name(function)(*arguments)
    with closing(_Connection()) as connection:
        return connection.ask("call", function, arguments)


class RuntimeProxy:
    """Its process ends with it. One that has crashed is started again by the next call."""

    def __init__(self, factory: str, arguments: Sequence[object]) -> None:
        self._opening = ("open", factory, arguments)
        self._lock = threading.Lock()
        self._connection = _Connection()
        self.label, methods = self._connection.ask(*self._opening)
        for method in methods:
            setattr(self, method, partial(self._run, method))

    def embed(self, pixels: Pixels | Sequence[Pixels], *, bulk: bool = False) -> Descriptors:
        descriptors: Descriptors = self._run("embed", pixels)
        return descriptors

    def _run(self, method: str, *arguments: object, bulk: bool = False) -> Any:
        """Torch makes no use of `bulk`."""
        with self._lock:
            if self._connection.is_closed:
                connection = _Connection()
                connection.ask(*self._opening)
                self._connection = connection
            return self._connection.ask("run", method, arguments)


class _Connection:
    def __init__(self) -> None:
        self._process = HelperProcess("model.runtime.separate_host")
        self.close = weakref.finalize(self, self._process.stop)

    @property
    def is_closed(self) -> bool:
        return not self.close.alive

    def ask(self, verb: str, name: str, arguments: Sequence[object]) -> Any:
        try:
            answer = self._process.call(verb, name, arguments)
        except ChildProcessError as error:
            self.close()
            raise ModelError(
                "The model's process crashed or ran out of memory. Any cause is printed above."
            ) from error
        except BaseException:  # such as Ctrl-C. The next call must not get this one's answer
            self.close()
            raise
        if isinstance(answer, TicnnError):
            raise answer
        return answer
