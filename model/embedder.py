"""A model that loads on first use and batches the queries that arrive together."""

import threading
from collections.abc import Callable, Hashable, Sequence
from operator import call
from weakref import WeakValueDictionary

from model.batcher import Batcher
from model.checkpoint import Checkpoint
from model.descriptor import Descriptors
from model.features import patches
from model.imaging import Picture, Pixels
from model.once import Once
from model.runtime import Compute, DescribesPatches, Preprocesses, ReadsText, Runtime
from ticnn.types.errors import ModelError


class Runtimes:
    """Loaded models that several embedders share. One is freed with its last embedder."""

    def __init__(self) -> None:
        self._loaded: WeakValueDictionary[Hashable, Runtime] = WeakValueDictionary()
        self._loading: dict[Hashable, threading.Lock] = {}

    def get(self, key: Hashable, open_runtime: Callable[[], Runtime]) -> Runtime:
        with self._loading.setdefault(key, threading.Lock()):
            runtime = self._loaded.get(key)
            if runtime is None:
                runtime = open_runtime()
                self._loaded[key] = runtime
            return runtime


class Embedder:
    def __init__(
        self,
        load: Callable[[], Checkpoint],
        compute: Compute,
        share: Callable[[Callable[[], Runtime]], Runtime] = call,
    ) -> None:
        """`share` is given the function that loads the model, and may spare the call."""
        runtime = self._runtime = Once(lambda: share(lambda: compute.open(load())))
        self._batcher = Batcher[Pixels, Descriptors](lambda pixels: runtime().embed(pixels))

    @property
    def runtime(self) -> Runtime:
        return self._runtime()

    def prepare(self, picture: Picture, side: int) -> Pixels:
        """The model's input. For ticnn's own networks it is the picture as a square of `side`."""
        runtime = self.runtime
        return (
            runtime.prepare(picture) if isinstance(runtime, Preprocesses) else picture.pixels(side)
        )

    def embed_text(self, text: str) -> Descriptors:
        runtime = self.runtime
        if not isinstance(runtime, ReadsText):
            raise ModelError("This model does not read text.")
        return runtime.embed_text(text)

    def embed_bulk(self, pictures: Sequence[Pixels]) -> Descriptors:
        """Pictures (S, S, 3) to descriptors (N, D), for a job that has a worker on each core."""
        return self.runtime.embed(pictures, bulk=True)

    def embed_with_patches(
        self, pictures: Sequence[Pixels], *, bulk: bool
    ) -> tuple[Descriptors, list[bytes]]:
        """For a model that has patches: the descriptors (N, D), and each picture's patch codes."""
        runtime = self.runtime
        if not isinstance(runtime, DescribesPatches):
            raise ModelError("This model does not describe patches.")
        descriptors, tokens = runtime.embed_patches(pictures, bulk=bulk)
        return descriptors, list(map(patches.encode, tokens))

    def embed(self, pixels: Pixels) -> Descriptors:
        """One picture (S, S, 3) to its descriptor (D,), as soon as possible."""
        return self._batcher([pixels])[0]
