"""`ticnn index`, and a query over HTTP, on a GPU and on the same machine's CPU."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.common import arguments, distinct_copies, latencies, photos, row, timed
from benchmarks.harness.processes import serving, ticnn_json
from indexer.execution.threads import chunks, in_parallel
from model.catalogue import load_model
from model.runtime import Compute

JOBS = {"--no-local-features": 10_000, "--local-features": 1000}


def model_rate(device):
    """Pictures a second through the network alone, in a job's batches and threads."""
    model = load_model()
    runtime = Compute(device=device).open(model)
    shape = (16, model.input_size, model.input_size, 3)
    batch = np.random.default_rng(0).integers(0, 256, shape, np.uint8)

    def run(count):
        list(in_parallel(lambda _: runtime.embed(batch, bulk=True), chunks(range(count), 16)))

    run(512)
    return 4096 / timed(run, 4096)[0]


def main():
    files = photos(arguments(__doc__).data)
    row("Device", "The network alone", *JOBS, "Median query")
    with TemporaryDirectory() as scratch:
        folders = [distinct_copies(files, Path(scratch, str(n)), n) for n in JOBS.values()]
        for device in "cuda", "cpu":
            cells = [f"{model_rate(device):.0f}/s"]
            for (flag, count), folder in zip(JOBS.items(), folders, strict=True):
                settings = {"collection": Path(scratch, device + flag), "device": device}
                seconds, result = timed(ticnn_json, "index", folder, flag, **settings)
                assert result["added"] == count
                cells.append(f"{count / seconds:.0f}/s")
            with serving(**settings) as server:
                times = latencies(lambda file: server.query(file).raise_for_status(), files[:100])
            row(device, *cells, f"{np.median(times):.1f} ms")


if __name__ == "__main__":
    main()
