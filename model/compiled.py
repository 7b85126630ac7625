"""Loops that numba compiles, for steps where NumPy would make many temporary arrays.

Such a loop releases the GIL and checks no bounds. numba renews its cached code only when the
loop's own file changes, so a constant from another file must be passed as an argument.
"""

from collections.abc import Callable
from functools import partial, wraps
from pickle import UnpicklingError
from typing import ParamSpec, TypeVar, cast

from model.once import Once

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

# numba raises these before a loop runs: if no folder is writable, the disk is full, or a crash
# has cut a file of its cache short.
CACHE_FAULTS = (RuntimeError, OSError, EOFError, UnpicklingError)


def compiled(loop: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """numba is imported at the first call, so one compiled loop cannot call another."""
    machine_code = Once(partial(_compile, loop, cache=True))
    without_cache = Once(partial(_compile, loop, cache=False))

    @wraps(loop)
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        nonlocal machine_code
        try:
            return machine_code()(*args, **kwargs)
        except CACHE_FAULTS:
            machine_code = without_cache
            return machine_code()(*args, **kwargs)

    return call


def _compile(loop: Callable[Arguments, Result], *, cache: bool) -> Callable[Arguments, Result]:
    import numba

    dispatcher = numba.njit(loop, cache=cache, nogil=True, fastmath=True, error_model="numpy")
    return cast(Callable[Arguments, Result], dispatcher)
