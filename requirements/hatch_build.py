"""Completes the project's dependencies for the environment that it is being installed in.

faiss-cpu and faiss-gpu overwrite each other, and no marker can ask whether there is a GPU.
"""

import platform
import runpy
import sysconfig
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

from hatchling.metadata.plugin.interface import MetadataHookInterface


class DependenciesHook(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        chosen = next(filter(_is_installed, ("faiss-gpu", "faiss-cpu")), None)
        dependencies = self.config["dependencies"] + self.config[chosen or _faiss_for_machine()]
        # FAISS without torch is the small installation, which must stay small.
        if chosen is None or _is_installed("torch"):
            dependencies += metadata["optional-dependencies"]["torch"]
        metadata["dependencies"] = dependencies


def _is_installed(name: str) -> bool:
    """pip hides the environment from a build's `sys.path`, so its folder is named."""
    return any(distributions(name=name, path=[sysconfig.get_path("platlib")]))


def _faiss_for_machine() -> str:
    check = runpy.run_path(str(Path(__file__).with_name("gpu_check.py")))
    try:
        return "faiss-gpu" if platform.machine() == "x86_64" and check["has_gpu"]() else "faiss-cpu"
    except check["UnusableGpu"]:
        return "faiss-cpu"
