"""The snapshot test: both catalogues among UK-Bench and MIRFlickr, and their real snapshots."""

from pathlib import Path

import numpy as np

from benchmarks.common import timed

SETS = ("covers", "groceries")
FOLDERS = ("covers/catalogue", "groceries/catalogue", "ukbench", "mirflickr")


def sources(data):
    return [data / folder for folder in FOLDERS]


def snapshots(data, name):
    return sorted((data / name / "snapshots").glob("*/*.jpg"))


def shows(snapshot, stored_name):
    """A snapshot lies in a folder that is named after its catalogue shot."""
    return "catalogue" in stored_name and Path(stored_name).stem == snapshot.parent.name


def ask(server, paths, **options):
    """Each query's results, and its milliseconds."""
    files = [path.read_bytes() for path in paths]
    answers = [timed(server.query, file, **options) for file in files]
    results = [response.raise_for_status().json()["results"] for _, response in answers]
    return results, [1000 * seconds for seconds, _ in answers]


def first_places(paths, results):
    """Whether each snapshot's own catalogue shot came first."""
    pairs = zip(paths, results, strict=True)
    return np.array([bool(found) and shows(path, found[0]["name"]) for path, found in pairs])
