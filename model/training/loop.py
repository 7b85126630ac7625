"""A whole training run as one function call."""

import os
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import torch
from torch.utils.data import DataLoader

from model.catalogue import DEFAULT, load_model
from model.checkpoint import Checkpoint
from model.errors import InvalidInput
from model.files import replacing
from model.training.calibration import calibrate
from model.training.data import Batches, Photos
from model.training.processes import Process, join
from model.training.recipe import Recipe
from model.training.trainer import Trainer

SAVE_EVERY_SECONDS = 30.0


@dataclass(frozen=True)
class Step:
    number: int  # from 1
    total: int
    loss: float


def train(
    data: str | Path,
    out: str | Path,
    recipe: Recipe | None = None,
    *,
    model: str | Path = DEFAULT,
    device: str = "auto",
    on_step: Callable[[Step], None] = lambda _: None,
    save_every: float = SAVE_EVERY_SECONDS,
) -> Checkpoint | None:
    """Train `model` on the photos under `data` and write the checkpoint to `out`.

    The same call again resumes an interrupted run from `<out>.state`. Under torchrun only the
    first process reports steps and writes files; the others return None.
    """
    out, recipe = Path(out), recipe or Recipe()
    if out.is_dir():
        raise InvalidInput(f"{out} is a folder. Name a file, such as {out}/model.safetensors.")
    out.parent.mkdir(parents=True, exist_ok=True)
    photos, start = Photos(Path(data)), load_model(model)
    start = replace(start, input_size=recipe.input_size or start.input_size)
    run = {**asdict(recipe), "start": start.fingerprint, "photos_digest": photos.digest()}
    state_file = out.with_name(f"{out.name}.state")

    with join(device) as process:
        batches = Batches(photos, recipe, process.rank, process.count)
        photos.read(0, recipe.view_size)  # fails here, not in a worker, when nothing is readable
        trainer = Trainer(start, recipe, max(batches.targets) + 1, process)
        first, saved = _resume(trainer, state_file, run), time.monotonic()
        for number, (views, targets) in enumerate(_loader(batches, first, process), first + 1):
            loss = trainer.step(number - 1, views, targets)
            if process.rank > 0:
                continue
            if time.monotonic() - saved >= save_every:
                with replacing(state_file) as scratch:
                    torch.save({"run": run, "steps": number, **trainer.state()}, scratch)
                saved = time.monotonic()
            on_step(Step(number, recipe.steps, loss))
    if process.rank > 0:
        return None

    record = {**asdict(recipe), "model": start.name, "photos": len(photos)}
    if start.recipe:
        record["earlier"] = start.recipe
    weights = {
        key: (
            recipe.blend * new.astype("f4") + (1 - recipe.blend) * start.weights[key].astype("f4")
        ).astype(new.dtype)
        for key, new in trainer.network.half_precision_weights().items()
    }
    trained = calibrate(replace(start, name=out.stem, weights=weights, recipe=record), photos)
    trained.save(out)
    state_file.unlink(missing_ok=True)
    return trained


def _resume(trainer: Trainer, state_file: Path, run: dict[str, Any]) -> int:
    """Restore an interrupted run, and return how many steps it had done."""
    if not state_file.exists():
        return 0
    remedy = f"Delete {state_file} to start afresh."
    try:
        state = torch.load(state_file, map_location="cpu", weights_only=True)
        changed = [key for key in run if state["run"].get(key) != run[key]]
    except Exception as error:  # the unpickler raises whatever the bytes lead it to
        raise InvalidInput(f"The interrupted run's state is damaged. {remedy}") from error
    if changed:
        raise InvalidInput(
            f"The interrupted run differs in: {', '.join(changed)}. Repeat its command. {remedy}"
        )
    trainer.restore(state)
    return int(state["steps"])


def _loader(batches: Batches, first: int, process: Process) -> DataLoader[Any]:
    cuda = process.device.type == "cuda"
    cores = (os.cpu_count() or 1) // int(os.environ.get("LOCAL_WORLD_SIZE", "1"))
    return DataLoader(
        batches,
        batch_size=None,
        sampler=range(first, len(batches)),
        num_workers=min(cores, 16) if cuda else cores // 8,  # on a CPU the network needs the cores
        pin_memory=cuda,
    )
