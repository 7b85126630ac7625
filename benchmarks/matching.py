"""`match` beside `query` on the same photos, of which a third show something that is not held.

The partner has snapshots of covers, and one view each of UK-Bench objects. Times are the
processor's.
"""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import ticnn
from benchmarks.common import arguments, row
from benchmarks.groups import processor_seconds
from ticnn.types.matches import HELD, MAYBE


def lay_out(data, folder, things, distractors):
    """Fills `partner` and `ours`. A file is named after its thing, up to the first dot."""
    views = sorted((data / "ukbench").iterdir())
    covers = sorted((data / "covers/catalogue").iterdir())
    sides = {"partner": {}, "ours": {}}
    for number, cover in enumerate(covers[:things]):
        snapshots = sorted((data / "covers/snapshots" / cover.stem).iterdir())
        first, *others = views[20 * number : 20 * number + 4]
        sides["partner"] |= {f"cover{number}": snapshots[number % 4], f"object{number}": first}
        if number % 3:
            sides["ours"][f"cover{number}"] = cover
            sides["ours"] |= {f"object{number}.{path.stem}": path for path in others}
    strangers = sorted((data / "mirflickr").iterdir())[:distractors]
    sides["ours"] |= {path.stem: path for path in strangers}
    for side, files in sides.items():
        (folder / side).mkdir()
        for name, path in files.items():
            shutil.copy(path, folder / side / f"{name}.jpg")


def thing(name):
    return Path(name).name.partition(".")[0]


def counts(answers):
    """Right and wrong ones that are held, and the same of the maybes."""
    bands = [(HELD, 1.1), (MAYBE, HELD)]
    return [
        sum(
            low <= confidence < high and (thing(name) == thing(match)) == is_right
            for name, match, confidence in answers
            if match
        )
        for low, high in bands
        for is_right in (True, False)
    ]


def matched(collection):
    return [(each.name, each.match, each.confidence) for each in collection.match("partner")]


def queried(collection, folder):
    firsts = {path.name: collection.search(path, 1)[0] for path in sorted(folder.iterdir())}
    return [(name, first.name, first.confidence) for name, first in firsts.items()]


def main():
    given = arguments(
        __doc__,
        light={"action": "store_true", "help": "without SigLIP 2"},
        things={"type": int, "default": 24, "help": "covers, and as many objects; up to 50"},
        distractors={"type": int, "default": 100},
    )
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        lay_out(given.data, folder, given.things, given.distractors)
        with ticnn.Collection(folder / "collection", light=given.light) as collection:
            collection.index(folder / "ours")
            by_query = processor_seconds(lambda: queried(collection, folder / "partner"))
            collection.index(folder / "partner")
            by_match = processor_seconds(lambda: matched(collection))
    present = 2 * sum(number % 3 > 0 for number in range(given.things))
    row(f"{present} held", "Held", "Wrongly", "Maybe", "Wrongly", "Each picture")
    for title, (seconds, answers) in ("query", by_query), ("match", by_match):
        row(title, *counts(answers), f"{1000 * seconds / len(answers):.0f} ms")


if __name__ == "__main__":
    main()
