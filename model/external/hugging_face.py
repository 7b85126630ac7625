"""Any image encoder that transformers loads without remote code."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from model.batcher import Batcher
from model.checkpoint import LARGEST_INPUT, Checkpoint
from model.descriptor import Descriptors
from model.encoders.external import External
from model.external.pictures import checked, in_own_shape, probe_pictures
from model.external.repository import Repository
from model.imaging import Picture, Pixels
from model.once import Once
from model.optional import ensure_installed, remedy
from model.runtime import Compute, Runtime
from ticnn.types.errors import ModelError, TicnnError

PROBE_SIDE = 256
REPEATABLE = 0.999  # the cosine of two runs on one picture


def checkpoint_of(name: str, files: Repository) -> Checkpoint:
    """Runs the model, to learn its sizes and to see that it gives descriptors."""
    runtime = TransformersRuntime(files, Compute(device="cpu"), PROBE_SIDE)
    probes = probe_pictures(PROBE_SIDE)
    first = runtime.embed(probes[:1])[0]
    if first @ runtime.embed(probes)[0] < REPEATABLE:
        raise ModelError(f"{name} gives another vector each time, so it cannot be searched with.")
    side = min(runtime.inputs(probes[0])["pixel_values"].shape[-1], LARGEST_INPUT)
    architecture = "transformers-text" if runtime.reads_text else "transformers"
    external = External(len(first), files.sha256, asdict(files))
    return Checkpoint(name, architecture, {}, side, external=external)


def open_runtime(checkpoint: Checkpoint, compute: Compute) -> Runtime:
    assert checkpoint.external is not None
    if compute.runtime == "onnx":
        raise ModelError(f"{checkpoint.name} runs only in torch. Use --runtime auto.")
    side = checkpoint.decode_side
    return TransformersRuntime(Repository(**checkpoint.external.settings), compute, side)


class _Output(NamedTuple):
    """What the network gave for one picture."""

    pooled: Descriptors
    of_batch: Any
    number: int  # in that batch


class TransformersRuntime:
    label = "transformers float32"

    def __init__(self, files: Repository, compute: Compute, side: int) -> None:
        """Pictures are reduced to a short side of `side` before the model's own preprocessing."""
        self._name = files.location
        self._side = side
        self._device = "cuda" if compute.uses_gpu else "cpu"
        self._lock = threading.Lock()  # torch spreads one batch over all cores itself
        library = _transformers()
        self._folder = files.folder()
        with self._explained():
            self._processor = library.AutoImageProcessor.from_pretrained(
                self._folder, backend="pil", trust_remote_code=False
            )
            network, loading = library.AutoModel.from_pretrained(
                self._folder, dtype=torch.float32, trust_remote_code=False, output_loading_info=True
            )
        # transformers fills in missing weights at random, as a classifier's lack the pooler.
        missing = sorted(key for key in loading["missing_keys"] if "mask_token" not in key)
        if any("pooler" not in key for key in missing):
            raise ModelError(f"{self._name} lacks weights that its model needs: {missing[0]}.")
        self._has_pooler = not missing
        self._has_class_token = any("cls_token" in key for key in network.state_dict())
        self._network = network.eval().to(self._device)
        self._batcher = Batcher(self._run)
        self._tokenizer = Once(self._load_tokenizer)

    @property
    def reads_text(self) -> bool:
        return hasattr(self._network, "get_text_features") and _has_tokenizer(self._folder)

    def prepare(self, picture: Picture) -> Pixels:
        return in_own_shape(picture, self._side)

    def inputs(self, pixels: Pixels) -> dict[str, Tensor]:
        return dict(self._processor(images=Image.fromarray(pixels), return_tensors="pt"))

    def embed(self, pixels: Pixels | Sequence[Pixels], *, bulk: bool = False) -> Descriptors:
        return self._descriptors(self._outputs(pixels))

    def embed_patches(
        self, pixels: Sequence[Pixels], *, bulk: bool = False
    ) -> tuple[Descriptors, Descriptors]:
        outputs = self._outputs(pixels)
        tokens = [each.of_batch.last_hidden_state[each.number].cpu() for each in outputs]
        return self._descriptors(outputs), np.stack(tokens)

    def _outputs(self, pixels: Pixels | Sequence[Pixels]) -> list[_Output]:
        """A job's workers bring one picture each, and a GPU is busy only with many at once."""
        with self._explained():
            return self._batcher([self.inputs(each) for each in pixels])

    @torch.inference_mode()
    def _run(self, inputs: list[dict[str, Tensor]]) -> list[_Output]:
        run = getattr(self._network, "get_image_features", self._network)
        outputs = []
        for batch in _batches(inputs):
            with self._lock:
                output = run(**self._on_device(batch))
            pooled = self._pooled(output).cpu().numpy()
            outputs += [_Output(row, output, number) for number, row in enumerate(pooled)]
        return outputs

    def _descriptors(self, outputs: list[_Output]) -> Descriptors:
        return checked(np.stack([each.pooled for each in outputs]), len(outputs), None, self._name)

    @torch.inference_mode()
    def embed_text(self, text: str) -> Descriptors:
        config = self._network.config
        with self._explained(), self._lock:
            # SigLIP was trained on lower-case text, and reads the last token of the padding.
            tokens = self._tokenizer()(
                text.lower() if config.model_type.startswith("siglip") else text,
                padding="max_length",
                truncation=True,
                max_length=config.text_config.max_position_embeddings,
                return_tensors="pt",
            )
            pooled = self._pooled(self._network.get_text_features(**self._on_device(tokens)))
        return np.ravel(checked(pooled.cpu().numpy(), 1, None, self._name))

    def _pooled(self, output: Any) -> Tensor:
        """The model's own pooling, else its class token, else the mean of its tokens or maps."""
        if isinstance(output, Tensor):
            return output
        pooled: Tensor | None = output.get("pooler_output")
        if pooled is not None and self._has_pooler:
            return pooled.flatten(1)
        hidden: Tensor = output.last_hidden_state
        if hidden.ndim == 4:
            return hidden.mean(dim=(2, 3))
        return hidden[:, 0] if self._has_class_token else hidden.mean(dim=1)

    def _on_device(self, inputs: dict[str, Tensor]) -> dict[str, Tensor]:
        return {key: tensor.to(self._device) for key, tensor in inputs.items()}

    def _load_tokenizer(self) -> Any:
        return _transformers().AutoTokenizer.from_pretrained(self._folder, trust_remote_code=False)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except TicnnError:
            raise
        except Exception as error:  # transformers raises nearly every built-in type
            cause = str(error).strip().partition("\n")[0]
            raise ModelError(
                f"transformers cannot run {self._name} as an image encoder without remote code: "
                f"{cause}"
            ) from error


def _batches(inputs: list[dict[str, Tensor]]) -> list[dict[str, Tensor]]:
    """One batch if the preprocessing gives every picture the same shape, else one for each."""
    if len({each["pixel_values"].shape for each in inputs}) > 1:
        return inputs
    return [{key: torch.cat([each[key] for each in inputs]) for key in inputs[0]}]


def _has_tokenizer(folder: Path) -> bool:
    return (folder / "tokenizer_config.json").is_file()


def _transformers() -> Any:
    if not ensure_installed("transformers"):
        raise ModelError(f"This model needs transformers. {remedy('transformers')}")
    import transformers

    return transformers
