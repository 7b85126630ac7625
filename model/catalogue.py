"""Turns what a user gives as `--model` into a checkpoint."""

from pathlib import Path

from model.checkpoint import Checkpoint, read_header
from model.encoders import ENCODERS
from model.errors import ModelError
from model.importing import download, import_file

DEFAULT = "default"
DEFAULT_FILE = Path(__file__).parent / "weights" / "default.safetensors"
FIRST_DEFAULT = "ticnn-v1"
SHIPPED = {DEFAULT: DEFAULT_FILE, FIRST_DEFAULT: DEFAULT_FILE.with_stem(FIRST_DEFAULT)}
NAMES = (*SHIPPED, *(each.name for encoder in ENCODERS.values() for each in encoder.published))


def load_model(model: str | Path = DEFAULT) -> Checkpoint:
    """Load a model by name, from a ticnn checkpoint, or from a plain state dict."""
    if isinstance(model, str) and model in SHIPPED:
        return Checkpoint.from_bytes(SHIPPED[model].read_bytes())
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


def stands_for(wanted: Checkpoint, fingerprint: str) -> bool:
    """Whether asking for `wanted` may open a collection whose model has that fingerprint.

    Asking for the default model also opens a collection that an earlier default made.
    """
    if wanted.fingerprint == fingerprint:
        return True
    is_earlier_default = fingerprint == load_model(FIRST_DEFAULT).fingerprint
    return is_earlier_default and wanted.fingerprint == load_model(DEFAULT).fingerprint


def _no_such_model(name: str) -> ModelError:
    command = ENCODERS[name].made_by if name in ENCODERS else None
    if command:
        return ModelError(
            f"{name} comes without weights. Make them with `ticnn {command}`, and give that file."
        )
    return ModelError(
        f"There is no model {name!r}. Give a checkpoint file or one of: {', '.join(NAMES)}."
    )
