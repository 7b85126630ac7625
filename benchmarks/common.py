"""The baseline that the figures are set against, and how they are printed."""

import argparse
import io
import os
import time
from pathlib import Path

import numpy as np
from PIL import Image


def arguments(description, **extra):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, default=os.environ.get("TICNN_TEST_DATA"))
    for name, options in extra.items():
        parser.add_argument(f"--{name.replace('_', '-')}", **options)
    parsed = parser.parse_args()
    if parsed.data is None:
        parser.error("name the folder of test photos with --data or TICNN_TEST_DATA")
    return parsed


class PlainLoop:
    """Full Pillow decode, then float32 channels-last ResNet-18 at 224 px on all cores."""

    def __init__(self):
        import torch

        from model.catalogue import load_model
        from model.network import Network

        self.torch = torch
        self.network = Network(load_model("ticnn-v1")).eval().to(memory_format=torch.channels_last)

    def embed(self, files):
        images = (Image.open(io.BytesIO(data)).convert("RGB") for data in files)
        batch = np.stack([image.resize((224, 224), Image.Resampling.BILINEAR) for image in images])
        with self.torch.inference_mode():
            roots = self.network(self.torch.from_numpy(batch).permute(0, 3, 1, 2) / 255).sqrt()
            return self.torch.nn.functional.normalize(roots).numpy()


def timed(work, *args, **options):
    started = time.perf_counter()
    result = work(*args, **options)
    return time.perf_counter() - started, result


def in_turns(first, second, rounds):
    """The median seconds of each, and of their ratio. Turns even out a machine's slow spells."""
    seconds = np.array([[timed(work, each)[0] for work in (first, second)] for each in rounds])
    return *np.median(seconds, axis=0), np.median(seconds[:, 1] / seconds[:, 0])


def latencies(work, items):
    """Milliseconds for each item."""
    return np.array([1000 * timed(work, item)[0] for item in items])


def photos(data, folder="ukbench"):
    return [path.read_bytes() for path in sorted((data / folder).glob("*.jpg"))]


def distinct_copies(files, folder, count):
    """Bytes after a JPEG's end make each copy a new file, so that none is spared embedding."""
    folder.mkdir()
    for number in range(count):
        (folder / f"{number}.jpg").write_bytes(files[number % len(files)] + str(number).encode())
    return folder


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)
