"""Pictures that show several of the seeded drawings."""

from PIL import Image

from tests.support.pictures import drawing


def side_by_side(*seeds):
    """Each drawing takes 320 x 240 pixels."""
    scene = Image.new("RGB", (320 * len(seeds), 240))
    for place, seed in enumerate(seeds):
        scene.paste(drawing(seed), (320 * place, 0))
    return scene
