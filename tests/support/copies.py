"""Pictures with fine detail, and the groups of duplicates as names."""

import numpy as np
from PIL import Image, ImageChops

from benchmarks.copies import saved
from tests.support.pictures import drawing


def photo(seed, size=(320, 240)):
    """A drawing with a texture down to single pixels, as a camera gives."""
    rng = np.random.default_rng(seed)
    grain = np.zeros(size[::-1])
    for step in 1, 2, 4, 8:
        noise = rng.normal(0, 7, (size[1] // step, size[0] // step)).astype(np.float32)
        grain += np.asarray(Image.fromarray(noise).resize(size, Image.Resampling.BICUBIC))
    layer = Image.fromarray((grain + 128).clip(0, 255).astype(np.uint8)).convert("RGB")
    return ImageChops.add(drawing(seed).resize(size), layer, offset=-128)


def sprite(seed):
    rng = np.random.default_rng(seed)
    palette = rng.integers(0, 256, (6, 3), np.uint8)
    return Image.fromarray(palette[rng.integers(0, 6, (32, 32))])


def add(collection, **files):
    """Each is a file's bytes, or a picture to save as a PNG."""
    for name, file in files.items():
        collection.add(file if isinstance(file, bytes) else saved(file, "PNG"), name)


def proposed(collection):
    """The name of each image that is proposed for removal, and that of its replacement."""
    pairs = [pair for group in collection.duplicates().groups for pair in group.replacements()]
    return {copy.name: kept.name for kept, copies in pairs for copy in copies}


def names(collection, **options):
    """Each group with its keeper first."""
    found = collection.duplicates(**options)
    assert found.complete
    return [[image.name for image in group.images] for group in found.groups]


def sets(collection):
    return sorted(map(sorted, names(collection)))
