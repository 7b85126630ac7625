"""Training a model on a folder of pictures. Importing this loads neither torch nor NumPy."""

from pathlib import Path
from typing import TYPE_CHECKING

from model.optional import require_torch
from model.training.recipe import Recipe
from ticnn.types.progress import Progress, Reporter

if TYPE_CHECKING:
    from model.checkpoint import Checkpoint

__all__ = ["Recipe", "require_torch", "train"]


def train(
    data: Path,
    out: Path,
    recipe: Recipe,
    *,
    model: str,
    device: str,
    groups: str | None,
    progress: Reporter,
) -> "Checkpoint | None":
    """`groups` is "folders" or a CSV file. Under torchrun, only the first process has a result."""
    require_torch()
    from model.training import loop

    return loop.train(
        data,
        out,
        recipe,
        model=model,
        device=device,
        groups=_groups(data, groups) if groups else None,
        on_step=lambda step: progress(
            Progress("training", step.number, step.total, note=f"loss {step.loss:.3f}")
        ),
    )


def _groups(folder: Path, labels: str) -> dict[str, str]:
    from indexer.evaluation.truth import groups_of_files
    from model.training.data import Photos

    paths = [path.as_posix() for path in Photos(folder).paths]
    return groups_of_files(labels, folder.resolve().name, paths)
