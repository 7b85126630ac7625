"""Turns what a user gives as `--model` into a checkpoint."""

from pathlib import Path

from model.checkpoint import Checkpoint, read_header
from model.encoders import ENCODERS
from model.errors import ModelError
from model.importing import download, import_file

DEFAULT = "default"
DEFAULT_FILE = Path(__file__).parent / "weights" / "default.safetensors"
NAMES = (DEFAULT, *(weights.name for encoder in ENCODERS.values() for weights in encoder.published))


def load_model(model: str | Path = DEFAULT) -> Checkpoint:
    """Load a model by name, from a ticnn checkpoint, or from a plain state dict."""
    if model == DEFAULT:
        return Checkpoint.from_bytes(DEFAULT_FILE.read_bytes())
    for encoder in ENCODERS.values():
        for weights in encoder.published:
            if model in (weights.name, weights.source):
                return download(encoder, weights)
    path = Path(model)
    if not path.is_file():
        raise _no_such_model(str(model))
    data = path.read_bytes()
    if read_header(data) is None:
        return import_file(path, data)
    return Checkpoint.from_bytes(data)


def _no_such_model(name: str) -> ModelError:
    command = ENCODERS[name].made_by if name in ENCODERS else None
    if command:
        return ModelError(
            f"{name} comes without weights. Make them with `ticnn {command}`, and give that file."
        )
    return ModelError(
        f"There is no model {name!r}. Give a checkpoint file or one of: {', '.join(NAMES)}."
    )
