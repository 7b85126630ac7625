"""Turns what a user gives as `--model` into a checkpoint."""

from pathlib import Path

from model.checkpoint import Checkpoint, read_header
from model.encoders import ENCODERS
from model.external import python_object, siglip
from model.external.python_object import ImageEncoder
from model.external.repository import Repository
from model.runtime.separate import call_with_torch
from ticnn.types.errors import ModelError

DEFAULT = "default"
DEFAULT_FILE = Path(__file__).parent / "weights" / "default.safetensors"
FIRST_DEFAULT = "ticnn-v1"
SHIPPED = {DEFAULT: DEFAULT_FILE, FIRST_DEFAULT: DEFAULT_FILE.with_stem(FIRST_DEFAULT)}
_PUBLISHED = [each.name for encoder in ENCODERS.values() for each in encoder.published]
NAMES = (*SHIPPED, *_PUBLISHED, siglip.NAME)
OWN_NAMES = {FIRST_DEFAULT: "ticnn-resnet18"}  # where a checkpoint calls itself otherwise
HUB_PREFIX = "hf:"

Model = Checkpoint | Path | str | ImageEncoder


def checkpoint_of(model: Model) -> Checkpoint:
    if isinstance(model, Checkpoint):
        return model
    if isinstance(model, str | Path):
        return load_model(model)
    if isinstance(model, ImageEncoder):
        return python_object.checkpoint_of(model)
    raise ModelError(
        "A model is a name, a path, or an object with a `name` and a method `encode(images)`, "
        f"not a {type(model).__name__}."
    )


def load_model(model: str | Path = DEFAULT) -> Checkpoint:
    """A model by name or hf:ORG/NAME, or from a checkpoint, state dict, ONNX file or folder."""
    if isinstance(model, str) and model in SHIPPED:
        return Checkpoint.from_bytes(SHIPPED[model].read_bytes())
    for encoder in ENCODERS.values():
        for weights in encoder.published:
            if model in (weights.name, weights.source):
                return _made_with_torch("model.importing:download_for", encoder.name, weights)
    if model == siglip.NAME:
        files = Repository.on_hub(siglip.REPOSITORY, siglip.REVISION)
        return _from_repository(siglip.NAME, files)
    if isinstance(model, str) and model.startswith(HUB_PREFIX):
        return _from_repository(model, Repository.on_hub(model.removeprefix(HUB_PREFIX)))
    path = Path(model)
    if (path / "config.json").is_file():
        return _from_repository(path.resolve().name, Repository.in_folder(path))
    if not path.is_file():
        raise _no_such_model(str(model))
    if path.suffix.lower() == ".onnx":
        from model.external import onnx_file

        return onnx_file.checkpoint_of(path)
    data = path.read_bytes()
    if read_header(data) is None:
        return _made_with_torch("model.importing:import_file", path, data)
    return Checkpoint.from_bytes(data)


def stands_for(wanted: Checkpoint, fingerprint: str) -> bool:
    """Whether asking for `wanted` may open a collection whose model has that fingerprint.

    Asking for the default model also opens a collection that an earlier default made.
    """
    if wanted.fingerprint == fingerprint:
        return True
    is_earlier_default = fingerprint == load_model(FIRST_DEFAULT).fingerprint
    return is_earlier_default and wanted.fingerprint == load_model(DEFAULT).fingerprint


def _from_repository(name: str, files: Repository) -> Checkpoint:
    if files.sha256 == siglip.SHA256:
        return siglip.checkpoint_of(files)
    return _made_with_torch("model.external.hugging_face:checkpoint_of", name, files)


def _made_with_torch(function: str, *arguments: object) -> Checkpoint:
    checkpoint: Checkpoint = call_with_torch(function, *arguments)
    return checkpoint


def _no_such_model(name: str) -> ModelError:
    command = ENCODERS[name].made_by if name in ENCODERS else None
    if command:
        return ModelError(
            f"{name} comes without weights. Make them with `ticnn {command}`, and give that file."
        )
    return ModelError(
        f"There is no model {name!r}. Give a file, a folder with a config.json, hf:ORG/NAME, "
        f"or one of: {', '.join(NAMES)}."
    )
