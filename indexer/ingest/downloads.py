"""The large model that a new collection gets by itself, SigLIP 2, unless it is to stay light."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path

from indexer.execution.threads import thread_count, wait_for
from indexer.records import ModelInfo
from indexer.store.preferences import DOWNLOADS, LIGHT
from indexer.store.store import Store
from model.catalogue import checkpoint_of
from model.checkpoint import Checkpoint
from model.external import siglip
from model.runtime import Compute
from ticnn.types.environment import chosen
from ticnn.types.errors import ModelError
from ticnn.types.job_options import JobOptions
from ticnn.types.progress import Progress, Reporter

log = logging.getLogger(__name__)

WEIGHTS = "model.safetensors"
DOWNLOAD_SIZE = "1.5 GB"
PROBE_SECONDS = 5
LOAD_SECONDS = 5
CPU_SECONDS = 0.15  # for an image, on one core
GPU_SECONDS = 0.005
LOGGED_FROM = 50  # images; a job with fewer does not announce a model that is already there


class Downloads:
    """Two preferences decide. `LIGHT` is the user's choice. `DOWNLOADS` says that jobs look after
    the model: it is set in a new collection, and ends when the user removes the model.
    """

    def __init__(self, store: Store, compute: Compute, light: bool | None = None) -> None:
        """`light` is the choice for jobs that make none, and for uploads. None asks TICNN_LIGHT."""
        self._store = store
        self._light = light
        self._compute = compute
        self._registering = threading.Lock()

    def choose(self, options: JobOptions) -> None:
        """Remember what a job's options, or else this process, say."""
        preferences = self._store.preferences
        light = options.light
        if light is None:
            light = self._given()
        if light is None and options.local_features is False and not self.is_light():
            preferences.set(LIGHT, None)  # so that it follows the local features
        elif light is not None:
            preferences.set(LIGHT, light)
        if light is False:
            preferences.set(DOWNLOADS, True)

    def is_light(self) -> bool:
        light = self._store.preferences.get(LIGHT, None)
        if light is None:
            return bool(self._given()) or not self._store.keypoints.wanted()
        return bool(light)

    def model(self) -> ModelInfo | None:
        return next((each for each in self._store.models.searchable() if each.has_patches), None)

    def is_due(self) -> bool:
        """Whether the next job adds the model."""
        return self._is_automatic() and not self.is_light() and self.model() is None

    def is_paused(self) -> bool:
        """Whether jobs added the model, and are now told to leave it out."""
        return self._is_automatic() and self.is_light()

    def hand_over(self) -> None:
        """From now on jobs neither add the model nor leave it out. That is the user's business."""
        self._store.preferences.set(DOWNLOADS, False)

    def is_at_hand(self) -> bool:
        """Whether the model runs on this machine without a download."""
        from huggingface_hub.constants import HF_HUB_CACHE

        model = self.model()
        external = model and self._store.models.checkpoint(model.generation).external
        if external and external.settings["revision"] is None:  # it lies in a folder
            return True
        folder = Path(HF_HUB_CACHE, f"models--{siglip.REPOSITORY.replace('/', '--')}")
        return any(folder.glob(f"snapshots/*/{WEIGHTS}"))

    def prepare(self, images: int, report: Reporter) -> None:
        """Say what it takes to describe so many images, and fetch and add the model if need be.

        Raises `ModelError` if it cannot be downloaded.
        """
        is_at_hand = self.is_at_hand()
        if not is_at_hand:
            _check_hub()
        is_new = self.model() is None
        download = "Nothing to download" if is_at_hand else f"Downloading {DOWNLOAD_SIZE}"
        note = (
            f"{download} for {siglip.NAME}, then about {self._duration(images)} for "
            f"{images:,} images. Search works meanwhile, and --light leaves this out"
        )
        if is_new or not is_at_hand or images >= LOGGED_FROM:
            log.info("%s.", note)
        progress = Progress(f"preparing {siglip.NAME}", 0, note=note)
        report(progress)
        if is_new or not is_at_hand:
            checkpoint = _fetched(lambda: report(progress))
            if is_new:
                self._register(checkpoint)

    def add_if_at_hand(self) -> None:
        """For an upload, which must not wait for a download."""
        if self._given() and self._store.preferences.get(LIGHT, None) is None:
            self._store.preferences.set(LIGHT, True)
        with self._registering:
            if self.is_due() and self.is_at_hand():
                self._register(checkpoint_of(siglip.NAME))

    def _register(self, checkpoint: Checkpoint) -> None:
        models = self._store.models
        with self._store.transaction():
            if self.is_due():  # else the user has said otherwise meanwhile
                models.keep(models.add(checkpoint).generation)

    def _given(self) -> bool | None:
        return chosen("light", self._light)

    def _is_automatic(self) -> bool:
        return bool(self._store.preferences.get(DOWNLOADS, False))

    def _duration(self, images: int) -> str:
        each = GPU_SECONDS if self._compute.uses_gpu else CPU_SECONDS / thread_count()
        seconds = LOAD_SECONDS + each * images
        if seconds < 90:
            return f"{round(seconds)} seconds"
        if seconds < 5400:
            return f"{round(seconds / 60)} minutes"
        return f"{round(seconds / 3600)} hours"


def _check_hub() -> None:
    """A download retries for minutes, so first ask once whether the hub answers at all."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    try:
        get_hf_file_metadata(hf_hub_url(siglip.REPOSITORY, WEIGHTS), timeout=PROBE_SECONDS)
    except Exception as error:  # the client has several families of network errors
        cause = str(error).strip().partition("\n")[0]
        raise ModelError(f"Hugging Face cannot be reached ({cause}).") from error


def _fetched(check: Callable[[], None]) -> Checkpoint:
    """The download runs in a thread of its own, so that `check` can stop the job meanwhile."""
    checkpoint: Future[Checkpoint] = Future()

    def fetch() -> None:
        try:
            checkpoint.set_result(checkpoint_of(siglip.NAME))
        except Exception as error:  # raised again by `result`
            checkpoint.set_exception(error)

    threading.Thread(target=fetch, name="ticnn-download", daemon=True).start()
    return wait_for(checkpoint, check)
