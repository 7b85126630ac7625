"""A whole training run as one function call."""

import logging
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
from model.training.resuming import RunState
from model.training.tiled import Pretrainer, untrained
from model.training.trainer import Trainer
from model.training.validation import Validation, split
from ticnn.types.errors import InvalidInput

log = logging.getLogger(__name__)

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

    `groups` says which pictures show the same thing; see `Photos`.

    If contrastive training scores worse than `model` did, `out` gets the weights of `model`. The
    result's `recipe["kept"]` is "trained" or "starting". The scores are in `recipe["held_out"]`,
    or in `recipe["on_training_photos"]` if no photo was held out.
    """
    out = Path(out)
    recipe = recipe or Recipe()
    if out.is_dir():
        raise InvalidInput(f"{out} is a folder. Name a file, such as {out}/model.safetensors.")
    out.parent.mkdir(parents=True, exist_ok=True)
    every_photo = Photos(Path(data), groups)
    is_contrastive = recipe.objective == "contrastive" and model != "tiled"
    photos, held_out = split(every_photo, recipe.hold_out if is_contrastive else 0, recipe.seed)
    if _uses_tica(model, recipe):
        run = _pretrain
        original = untrained(recipe.seed)
        settings = {"objective": "tica", "steps": recipe.steps, "seed": recipe.seed}
    else:
        run = _fine_tune
        original = load_model(model)
        settings = asdict(recipe)
        del settings["keep_trained"]  # it changes no step, so a resumed run may differ in it
    adds_attention = recipe.add_attention and run is _fine_tune
    start = with_attention(original, recipe.seed) if adds_attention else original
    start = replace(start, input_size=recipe.input_size or start.input_size)
    if recipe.whitening_steps:
        check_whitenable(start)
    identity = {**settings, "start": start.fingerprint, "photos_digest": photos.digest()}
    state_file = RunState(out.with_name(f"{out.name}.state"), identity, save_every)

    with join(device) as process:
        weights = run(_Run(start, photos, recipe, process, state_file, on_step))
    if process.rank > 0:
        return None

    record = {**settings, "model": start.name, "photos": len(photos), "kept": "trained"}
    if start.recipe:
        record["earlier"] = start.recipe
    trained = replace(start, name=out.stem, weights=weights, recipe=record)
    if recipe.whitening_steps:
        trained = whitened(trained, photos, recipe, process.device.type)
    trained = calibrate(trained, photos)
    if is_contrastive and (held_out or not recipe.keep_trained):
        side = max(original.input_size, trained.input_size)
        validation = Validation(photos, held_out, side, recipe.seed, process.device.type)
        trained = _better(original, trained, validation, keep_trained=recipe.keep_trained)
    trained.save(out)
    state_file.delete()
    return trained


def _better(
    original: Checkpoint, trained: Checkpoint, validation: Validation, *, keep_trained: bool
) -> Checkpoint:
    """One of the two, under the trained one's name, with both scores in its recipe."""
    if not validation.queries:
        log.warning("Kept the trained model unchecked: no validation picture could be read.")
        return trained
    before = validation.score(original)
    after = validation.score(trained)
    scores = {
        "queries": validation.queries,
        "real": validation.is_real,
        "before": before.found,
        "after": after.found,
    }
    key = "held_out" if validation.is_held_out else "on_training_photos"
    record = trained.recipe | {key: scores}
    figures = (
        f"Of {validation.queries} validation pictures, the starting model found "
        f"{before.found:.1%} and the trained one {after.found:.1%}"
    )
    if before.found == after.found:
        figures += f", by margins of {before.margin:.2f} and {after.margin:.2f}"
    if after >= before or keep_trained:
        log.info("Kept the trained model. %s.", figures)
        return replace(trained, recipe=record)
    log.warning(
        "Kept the starting model, since training made it worse. %s. Try more photos, real "
        "snapshots with --groups, or a lower --learning-rate; or pass --keep-trained.",
        figures,
    )
    return replace(original, name=trained.name, recipe=record | {"kept": "starting"})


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
    state_file: RunState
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
            run.state_file.record(trainer, index + 1)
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
        run.state_file.record(trainer, number)
        run.on_step(Step(number, total, objective))
    return {key: tensor.cpu().numpy() for key, tensor in trainer.network.state_dict().items()}
