"""A model's files in the layout of Hugging Face: on the hub, or in a folder.

They are too large to store in a collection, which records where they are and their hash.
"""

import hashlib
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from model.encoders.external import fingerprint_of
from ticnn.types.errors import InvalidInput, ModelError

SETTINGS = ("config.json", "preprocessor_config.json", "processor_config.json")
TOKENIZER = ("tokenizer*", "special_tokens_map.json", "vocab.*", "merges.txt", "spiece.model")
WEIGHTS = ("model*.safetensors*", "pytorch_model*.bin*")  # the first kind that is there
_REPOSITORY = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)


@dataclass(frozen=True)
class Repository:
    location: str  # ORG/NAME, or a folder's absolute path
    revision: str | None  # the commit; None for a folder
    sha256: str  # of the weights and the settings

    @classmethod
    def on_hub(cls, name: str, revision: str | None = None) -> Self:
        """Download that revision or the latest, unless it is in Hugging Face's cache."""
        if not _REPOSITORY.fullmatch(name):
            raise InvalidInput(f"Write a repository as hf:ORG/NAME, not hf:{name}.")
        folder = (revision and _cached(name, revision)) or _download(name, revision)
        return cls(name, folder.name, _digest(folder))

    @classmethod
    def in_folder(cls, folder: Path) -> Self:
        return cls(str(folder.resolve()), None, _digest(folder))

    def folder(self) -> Path:
        """The files that were recorded, which are downloaded if this machine lacks them."""
        if self.revision is not None:
            return _cached(self.location, self.revision) or _download(self.location, self.revision)
        folder = Path(self.location)
        if not _weights(folder) or _digest(folder) != self.sha256:
            raise ModelError(
                f"The model's files in {folder} are gone or have changed. Put them back, or give "
                "their new place to `ticnn models add`."
            )
        return folder


def _weights(folder: Path) -> list[Path]:
    return next(filter(None, (sorted(folder.glob(pattern)) for pattern in WEIGHTS)), [])


def _digest(folder: Path) -> str:
    weights = _weights(folder)
    if not weights:
        raise ModelError(f"{folder} holds no model.safetensors or pytorch_model.bin.")
    digests = {}
    for path in filter(Path.is_file, [*weights, *(folder / name for name in SETTINGS)]):
        with path.open("rb") as file:
            digests[path.name] = hashlib.file_digest(file, "sha256").hexdigest()
    return fingerprint_of(digests)


def _cached(name: str, revision: str) -> Path | None:
    with suppress(OSError):
        folder = _snapshot(name, revision, local_files_only=True)
        if _weights(folder):
            return folder
    return None


def _download(name: str, revision: str | None) -> Path:
    try:
        folder = _snapshot(name, revision, local_files_only=False)
    except Exception as error:  # the client has several families of network errors
        cause = str(error).strip().partition("\n")[0]
        raise ModelError(
            f"Could not download {name} from Hugging Face ({cause}). Check the name, or download "
            "it elsewhere and give its folder."
        ) from error
    if not _weights(folder):
        raise ModelError(f"{name} holds no model.safetensors or pytorch_model.bin.")
    return folder


def _snapshot(name: str, revision: str | None, *, local_files_only: bool) -> Path:
    """No file of code is among those that are fetched."""
    from huggingface_hub import snapshot_download

    for weights in WEIGHTS:
        folder = snapshot_download(
            name,
            revision=revision,
            allow_patterns=[weights, *SETTINGS, *TOKENIZER],
            local_files_only=local_files_only,
        )
        if _weights(Path(folder)):
            break
    return Path(folder)
