"""SigLIP 2 base (Tschannen et al., 2025), which embeds pictures and words in one space."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from model.checkpoint import Checkpoint
from model.descriptor import Descriptors, describe
from model.encoders.external import External
from model.external.repository import Repository
from model.imaging import Picture, Pixels
from model.once import Once
from model.runtime import Compute, Runtime
from model.runtime.separate import open_with_torch
from ticnn.types.errors import ModelError

if TYPE_CHECKING:
    from tokenizers import Tokenizer

NAME = "siglip2"
REPOSITORY = "google/siglip2-base-patch16-224"
REVISION = "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2"  # the one that the score is fitted to
# Of its files. A copy in any folder is recognised by this, and runs without transformers.
SHA256 = "d262ab5d63363ef71326098c6f12cc237b08bf821edc148b88a8530762e7d73f"
SIDE = 224
DIMENSIONS = 768
TOKENS = 64  # it was trained on lower-case text that is padded to exactly this length


def checkpoint_of(files: Repository) -> Checkpoint:
    external = External(DIMENSIONS, files.sha256, asdict(files))
    return Checkpoint(NAME, "siglip", {}, SIDE, external=external)


def open_runtime(checkpoint: Checkpoint, compute: Compute) -> Runtime:
    assert checkpoint.external is not None
    files = Repository(**checkpoint.external.settings)
    if compute.runtime == "torch" or compute.uses_gpu:
        factory = "model.external.hugging_face:TransformersRuntime"
        return open_with_torch(factory, files, compute, 2 * SIDE)
    return SiglipRuntime(files)


class SiglipRuntime:
    """ONNX Runtime in int8. Each tower loads at its own first use."""

    label = "onnx int8"

    def __init__(self, files: Repository) -> None:
        from model.runtime.onnx_siglip import ImageTower, TextTower

        self._folder = files.folder()
        weights = self._folder / "model.safetensors"
        self._image_tower = Once(lambda: ImageTower(weights))
        self._text_tower = Once(lambda: TextTower(weights))
        self._tokenizer = Once(self._load_tokenizer)

    def prepare(self, picture: Picture) -> Pixels:
        return np.asarray(picture.resized((SIDE, SIDE), Image.Resampling.BILINEAR))

    def embed(self, pixels: Pixels | Sequence[Pixels], *, bulk: bool = False) -> Descriptors:
        return self.embed_patches(list(pixels), bulk=bulk)[0]

    def embed_patches(
        self, pixels: Sequence[Pixels], *, bulk: bool = False
    ) -> tuple[Descriptors, Descriptors]:
        tower = self._image_tower()
        outputs = np.stack([tower.run(each, bulk=bulk) for each in pixels])
        return describe(outputs[:, 0], root=False), outputs[:, 1:]

    def embed_text(self, text: str) -> Descriptors:
        tokens = self._tokenizer().encode(text.lower()).ids
        return np.ravel(describe(self._text_tower().run(tokens)[None], root=False))

    def _load_tokenizer(self) -> "Tokenizer":
        from tokenizers import Tokenizer

        path = self._folder / "tokenizer.json"
        if not path.is_file():
            raise ModelError(f"Search by words needs {path}. Download it from {REPOSITORY}.")
        tokenizer = Tokenizer.from_file(str(path))
        tokenizer.enable_truncation(TOKENS)
        tokenizer.enable_padding(length=TOKENS, pad_id=0)
        return tokenizer
