"""A whole training run as one function call."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from model.catalogue import DEFAULT, load_model
from model.checkpoint import Checkpoint, Weights
from model.training.attention import with_attention
from model.training.batches import Steps
from model.training.calibration import calibrate
from model.training.data import Photos
from model.training.descriptor_whitening import check_whitenable, whitened
from model.training.loading import loaded
from model.training.processes import Process, join
from model.training.recipe import Recipe
from model.training.resuming import StateFile
from model.training.tiled import Pretrainer, untrained
from model.training.trainer import Trainer
from model.training.validation import compare, split
from ticnn.types.errors import InvalidInput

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
    groups: Mapping[str, str] | None = None,
) -> Checkpoint | None:
    """Train `model` on the photos under `data` and write the checkpoint to `out`.

    The same call again resumes an interrupted run from `<out>.state`. Under torchrun only the
    first process reports steps and writes files; the others return None.

    `groups` says which pictures show the same thing; see `Photos`. The scores on the held-out
    pictures are in the result's `recipe["held_out"]`.
    """
    out = Path(out)
    recipe = recipe or Recipe()
    if out.is_dir():
        raise InvalidInput(f"{out} is a folder. Name a file, such as {out}/model.safetensors.")
    out.parent.mkdir(parents=True, exist_ok=True)
    every_photo = Photos(Path(data), groups)
    share = recipe.hold_out if recipe.objective == "contrastive" and model != "tiled" else 0
    photos, held_out = split(every_photo, share, recipe.seed)
    if _uses_tica(model, recipe):
        run = _pretrain
        start = untrained(recipe.seed)
        settings = {"objective": "tica", "steps": recipe.steps, "seed": recipe.seed}
    else:
        run = _fine_tune
        start = load_model(model)
        if recipe.add_attention:
            start = with_attention(start, recipe.seed)
        settings = asdict(recipe)
    start = replace(start, input_size=recipe.input_size or start.input_size)
    if recipe.whitening_steps:
        check_whitenable(start)
    identity = {**settings, "start": start.fingerprint, "photos_digest": photos.digest()}
    state_file = StateFile(out.with_name(f"{out.name}.state"), identity, save_every)

    with join(device) as process:
        weights = run(_Run(start, photos, recipe, process, state_file, on_step))
    if process.rank > 0:
        return None

    record = {**settings, "model": start.name, "photos": len(photos)}
    if start.recipe:
        record["earlier"] = start.recipe
    trained = replace(start, name=out.stem, weights=weights, recipe=record)
    if recipe.whitening_steps:
        trained = whitened(trained, photos, recipe, process.device.type)
    trained = calibrate(trained, photos)
    if held_out is not None:
        scores = compare(photos, held_out, (start, trained), recipe.seed, process.device.type)
        trained = replace(trained, recipe=record | {"held_out": scores})
    trained.save(out)
    state_file.delete()
    return trained


def _uses_tica(model: str | Path, recipe: Recipe) -> bool:
    """Either the model or the objective may ask for it, while the other has its default."""
    if model != "tiled" and recipe.objective != "tica":
        return False
    if model not in ("tiled", DEFAULT) or recipe.objective == "softmax":
        raise InvalidInput(
            "The tica objective and the model `tiled` go together. To train a tiled network "
            "further, name its checkpoint file and another objective."
        )
    return True


@dataclass(frozen=True)
class _Run:
    start: Checkpoint
    photos: Photos
    recipe: Recipe
    process: Process
    state_file: StateFile
    on_step: Callable[[Step], None]


def _fine_tune(run: _Run) -> Weights:
    recipe = run.recipe
    batches = Steps(run.photos, recipe, run.process.rank, run.process.count)
    run.photos.read(0, recipe.view_size)  # fails here, not in a worker, when nothing is readable
    trainer = Trainer(run.start, recipe, max(batches.targets) + 1, run.process)
    first = run.state_file.resume(trainer)
    remaining = loaded(batches, range(first, recipe.steps), run.process.device.type)
    for index, batch in enumerate(remaining, first):
        loss = trainer.step(index, *batch)
        if run.process.rank == 0:
            run.state_file.save_if_due(trainer, index + 1)
            run.on_step(Step(index + 1, recipe.steps, loss))
    trained = trainer.network.half_precision_weights()
    # A layer that this run added has nothing to go back to.
    added = {key: trained[key] for key in trained if recipe.add_attention and "attention" in key}
    return _blend(run.start.weights, trained, recipe.blend) | added


def _blend(start: Weights, trained: Weights, share: float) -> Weights:
    blended = {}
    for key, new in trained.items():
        mixed = share * new.astype("f4") + (1 - share) * start[key].astype("f4")
        blended[key] = mixed.astype(new.dtype)
    return blended


def _pretrain(run: _Run) -> Weights:
    if run.process.count > 1:
        raise InvalidInput("TICA runs in one process. Start it without torchrun.")
    trainer = Pretrainer(run.start, run.recipe.steps, run.recipe.seed, run.process.device)
    total = run.recipe.steps * len(trainer.stages)
    for number, objective in trainer.run(run.photos, run.state_file.resume(trainer)):
        run.state_file.save_if_due(trainer, number)
        run.on_step(Step(number, total, objective))
    return {key: tensor.cpu().numpy() for key, tensor in trainer.network.state_dict().items()}
