"""Whether this machine should get the GPU packages. It needs nothing but Python.

As a script it exits with 0 if so. If there is a card that will not do, it prints why.
"""

import subprocess
import sys

# What the pinned torch, a CUDA 13 build, needs.
OLDEST_DRIVER = 580
OLDEST_CAPABILITY = 7.5


class UnusableGpu(Exception):
    pass


def has_gpu() -> bool:
    """Raises `UnusableGpu` if the card or its driver is too old."""
    drivers = _ask("driver_version") if sys.platform == "linux" else []
    if not drivers:
        return False
    if int(drivers[0].partition(".")[0]) < OLDEST_DRIVER:
        raise UnusableGpu(
            f"The NVIDIA driver is {drivers[0]}, and PyTorch needs {OLDEST_DRIVER} or newer."
        )
    capabilities = [float(text) for text in _ask("compute_cap")]
    if capabilities and max(capabilities) < OLDEST_CAPABILITY:
        raise UnusableGpu(
            f"The GPU has compute capability {max(capabilities)}, "
            f"and PyTorch needs {OLDEST_CAPABILITY} or more."
        )
    return True


def _ask(field: str) -> list[str]:
    """A number for each card. A card that has none gives a word, which is left out."""
    command = ["nvidia-smi", f"--query-gpu={field}", "--format=csv,noheader"]
    try:
        printed = subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL)
    except (OSError, subprocess.CalledProcessError):
        return []
    return [line for line in printed.splitlines() if line[:1].isdigit()]


if __name__ == "__main__":
    try:
        sys.exit(0 if has_gpu() else 1)
    except UnusableGpu as error:
        print(error)
        sys.exit(1)
