"""What a server holds for many small collections, beside one: memory, threads and open files."""

import shutil
import time
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

import ticnn
from benchmarks.common import arguments, photos, row
from benchmarks.harness.postgres import running_postgres
from benchmarks.harness.processes import serving
from indexer.maintenance.transfer import copy_collection
from indexer.store.place import named_directory

SETTLING_SECONDS = 5  # for the first round of chores, and for closing what is no longer used


def report(label, server):
    """Gives the server's resident megabytes."""
    time.sleep(SETTLING_SECONDS)
    process = psutil.Process(server.process.pid)
    megabytes = process.memory_info().rss / 1e6
    seconds = f"{sum(process.cpu_times()[:2]):.0f} s"
    row(label, f"{megabytes:.0f} MB", process.num_threads(), process.num_fds(), seconds)
    return megabytes


def search(server, name, photo):
    answer = server.post(f"/v1/collections/{name}/query", files={"image": photo})
    assert answer.json()["results"][0]["name"] == "0.jpg"


def main():
    given = arguments(
        __doc__,
        count={"type": int, "default": 100},
        images={"type": int, "default": 20, "help": "in each collection"},
        siglip={"action": "store_true", "help": "give each collection SigLIP 2 too"},
        postgres={"action": "store_true"},
    )
    files = photos(given.data)[: 4 * given.images : 4]
    names = [f"shop-{number}" for number in range(given.count)]
    with TemporaryDirectory() as scratch, ExitStack() as stack:
        shop = Path(scratch, "shop")
        with ticnn.Collection(shop, light=not given.siglip) as collection:
            for number, file in enumerate(files):
                collection.add(file, name=f"{number}.jpg")
        place = Path(scratch, "server")
        if given.postgres:
            place = stack.enter_context(running_postgres(fsync="off")).database()

        row("Collections", "Memory", "Threads", "Open files", "CPU so far")
        copy_collection(shop, place, into=names[0])
        with serving(place, light=not given.siglip) as server:
            search(server, names[0], files[0])
            one = report("1, searched once", server)
        for name in names[1:]:
            if given.postgres:
                copy_collection(shop, place, into=name)
            else:  # which is much quicker
                shutil.copytree(named_directory(place, names[0]), named_directory(place, name))
                ticnn.Collection(place, name=name).close()
        with serving(place, light=not given.siglip) as server:
            report(f"{given.count}, idle", server)
            for name in names:
                search(server, name, files[0])
            many = report(f"{given.count}, each searched once", server)
        row("More than one", f"{many - one:.0f} MB")


if __name__ == "__main__":
    main()
