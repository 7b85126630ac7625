"""The whole `ticnn index` command against a plain loop, and a rescan against the first run."""

from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.common import PlainLoop, arguments, distinct_copies, in_turns, photos, row, timed
from benchmarks.harness.processes import ticnn_json
from indexer.execution.threads import chunks

COUNT = 2000
ROUNDS = 3


def against_earlier(folder, checkout, scratch):
    def index(name):
        ticnn_json("index", folder, collection=scratch / f"round-{name}")

    def index_earlier(name):
        with chdir(checkout):  # python -m takes the packages in the working directory
            index(f"{name}-earlier")

    ours, theirs, ratio = in_turns(index, index_earlier, range(ROUNDS))
    row("Light", f"{COUNT / ours:.0f}/s", f"earlier {COUNT / theirs:.0f}/s", f"{ratio:.2f} times")


def main():
    given = arguments(__doc__, earlier={"type": Path, "help": "a checkout to compare with"})
    with TemporaryDirectory() as scratch:
        folder = distinct_copies(photos(given.data), Path(scratch, "photos"), COUNT)
        loop = PlainLoop()
        batches = chunks(list(folder.iterdir())[::4], 32)
        plain, _ = timed(lambda: [loop.embed([p.read_bytes() for p in b]) for b in batches])
        plain *= 4
        row("Plain loop", f"{COUNT / plain:.0f}/s")
        for flag in ("--local-features", "--no-local-features"):
            collection = Path(scratch, flag)
            first, result = timed(ticnn_json, "index", folder, flag, collection=collection)
            again, rescan = timed(ticnn_json, "index", folder, collection=collection)
            assert result["added"] == rescan["unchanged"] == COUNT
            row(flag, f"{COUNT / first:.0f}/s", f"{plain / first:.2f} times")
            row("Its rescan", f"{again:.2f} s", f"{again / first:.3f} of the time")
        if given.earlier:
            against_earlier(folder, given.earlier, Path(scratch))


if __name__ == "__main__":
    main()
