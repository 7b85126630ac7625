"""Whether PyTorch can run on this machine's GPU, and if not, why."""

import ctypes
import logging
import sys
from functools import cache
from importlib.util import find_spec

from ticnn.types.errors import ModelError

log = logging.getLogger(__name__)


@cache
def gpu_works() -> bool:
    """Warns once if there is a card that cannot be used.

    It looks for the driver first, so that a machine without one never imports torch.
    """
    if not _has_driver():
        return False
    problem = _problem()
    if problem:
        log.warning("Running on the CPU: %s. --device cpu hides this warning.", problem)
    return problem is None


def require_gpu() -> None:
    problem = _problem()
    if problem:
        raise ModelError(
            f"--device cuda needs an NVIDIA GPU and a CUDA build of PyTorch, and {problem}. "
            "Use --device cpu."
        )


@cache
def _problem() -> str | None:
    """None if a small convolution runs. PyTorch also lists cards that it has no kernels for."""
    if not find_spec("torch"):
        return "PyTorch is not installed; it comes with the `gpu` extra"
    import torch

    if not torch.cuda.is_available():
        return f"PyTorch {torch.__version__} finds no GPU here"
    try:
        ones = torch.ones(1, 1, 3, 3, device="cuda")
        torch.nn.functional.conv2d(ones, ones).item()
    except RuntimeError as error:
        cause = str(error).partition("\n")[0]
        return f"PyTorch {torch.__version__} cannot run on this GPU ({cause})"
    return None


def _has_driver() -> bool:
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return True
