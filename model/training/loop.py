"""A whole training run as one function call."""

import os
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import torch
from torch.utils.data import DataLoader

from model.catalogue import DEFAULT, load_model
from model.checkpoint import Checkpoint, Weights
from model.errors import InvalidInput
from model.files import replacing
from model.training.calibration import calibrate
from model.training.data import Batches, Photos
from model.training.processes import Process, join
from model.training.recipe import Recipe
from model.training.tiled import Pretrainer, untrained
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
    photos, tica = Photos(Path(data)), model == "tiled" or recipe.objective == "tica"
    if tica and (model not in ("tiled", DEFAULT) or recipe.objective == "softmax"):
        raise InvalidInput(
            "The tica objective and the model `tiled` go together. To train a tiled network "
            "further, name its checkpoint file and another objective."
        )
    start = untrained(recipe.seed) if tica else load_model(model)
    start = replace(start, input_size=recipe.input_size or start.input_size)
    settings = asdict(recipe)
    if tica:
        settings = {"objective": "tica", "steps": recipe.steps, "seed": recipe.seed}
    identity = {**settings, "start": start.fingerprint, "photos_digest": photos.digest()}
    run = _Run(out.with_name(f"{out.name}.state"), identity, on_step, save_every)
    with join(device) as process:
        weights = (_pretrain if tica else _fine_tune)(start, photos, recipe, process, run)
    if process.rank > 0:
        return None

    record = {**settings, "model": start.name, "photos": len(photos)}
    if start.recipe:
        record["earlier"] = start.recipe
    trained = calibrate(replace(start, name=out.stem, weights=weights, recipe=record), photos)
    trained.save(out)
    run.state_file.unlink(missing_ok=True)
    return trained


@dataclass
class _Run:
    state_file: Path
    identity: dict[str, Any]
    on_step: Callable[[Step], None]
    save_every: float
    saved: float = field(default_factory=time.monotonic)

    def resume(self, trainer: Trainer | Pretrainer) -> int:
        """Restore an interrupted run, and return how many steps it had done."""
        if not self.state_file.exists():
            return 0
        remedy = f"Delete {self.state_file} to start afresh."
        try:
            state = torch.load(self.state_file, map_location="cpu", weights_only=True)
            changed = [
                key for key, value in self.identity.items() if state["run"].get(key) != value
            ]
        except Exception as error:  # the unpickler raises whatever the bytes lead it to
            raise InvalidInput(f"The interrupted run's state is damaged. {remedy}") from error
        if changed:
            raise InvalidInput(
                f"The interrupted run differs in: {', '.join(changed)}. "
                f"Repeat its command. {remedy}"
            )
        trainer.restore(state)
        return int(state["steps"])

    def note(self, trainer: Trainer | Pretrainer, step: Step) -> None:
        if time.monotonic() - self.saved >= self.save_every:
            with replacing(self.state_file) as scratch:
                torch.save({"run": self.identity, "steps": step.number, **trainer.state()}, scratch)
            self.saved = time.monotonic()
        self.on_step(step)


def _fine_tune(
    start: Checkpoint, photos: Photos, recipe: Recipe, process: Process, run: _Run
) -> Weights:
    batches = Batches(photos, recipe, process.rank, process.count)
    photos.read(0, recipe.view_size)  # fails here, not in a worker, when nothing is readable
    trainer = Trainer(start, recipe, max(batches.targets) + 1, process)
    first = run.resume(trainer)
    for number, (views, targets) in enumerate(_loader(batches, first, process), first + 1):
        loss = trainer.step(number - 1, views, targets)
        if process.rank == 0:
            run.note(trainer, Step(number, recipe.steps, loss))
    return {
        key: (
            recipe.blend * new.astype("f4") + (1 - recipe.blend) * start.weights[key].astype("f4")
        ).astype(new.dtype)
        for key, new in trainer.network.half_precision_weights().items()
    }


def _pretrain(
    start: Checkpoint, photos: Photos, recipe: Recipe, process: Process, run: _Run
) -> Weights:
    if process.count > 1:
        raise InvalidInput("TICA runs in one process. Start it without torchrun.")
    trainer = Pretrainer(start, recipe.steps, recipe.seed, process.device)
    for number, value in trainer.run(photos, run.resume(trainer)):
        run.note(trainer, Step(number, recipe.steps * len(trainer.stages), value))
    return {key: tensor.cpu().numpy() for key, tensor in trainer.network.state_dict().items()}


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
