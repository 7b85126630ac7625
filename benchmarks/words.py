"""Search by words on Caltech-101."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.common import arguments, latencies, photos, row, timed
from benchmarks.harness.processes import serving
from indexer.engine import Engine
from model.external import siglip
from ticnn.types.job_options import JobOptions

DESCRIPTORS_ONLY = JobOptions(local_features=False)
# Every fifth class in German and in Japanese, translated by a model.
TRANSLATED = {
    "Faces": ("Gesichter", "顔"),
    "anchor": ("Anker", "錨"),
    "binocular": ("Fernglas", "双眼鏡"),
    "butterfly": ("Schmetterling", "蝶"),
    "cellphone": ("Mobiltelefon", "携帯電話"),
    "crab": ("Krabbe", "カニ"),
    "dalmatian": ("Dalmatiner", "ダルメシアン"),
    "elephant": ("Elefant", "象"),
    "flamingo": ("Flamingo", "フラミンゴ"),
    "grand_piano": ("Konzertflügel", "グランドピアノ"),
    "ibis": ("Ibis", "トキ"),
    "lamp": ("Lampe", "ランプ"),
    "mandolin": ("Mandoline", "マンドリン"),
    "nautilus": ("Perlboot", "オウムガイ"),
    "pigeon": ("Taube", "鳩"),
    "rhino": ("Nashorn", "サイ"),
    "scorpion": ("Skorpion", "サソリ"),
    "starfish": ("Seestern", "ヒトデ"),
    "tick": ("Zecke", "マダニ"),
    "wheelchair": ("Rollstuhl", "車椅子"),
}


def words(data, each):
    classes = sorted(path for path in (data / "caltech101").iterdir() if path.is_dir())
    queries = {"English": {path.name: path.name.replace("_", " ") for path in classes}}
    queries["The same, of the translated classes"] = {n: queries["English"][n] for n in TRANSLATED}
    for column, language in enumerate(["German", "Japanese"]):
        queries[language] = {name: texts[column] for name, texts in TRANSLATED.items()}
    with TemporaryDirectory() as scratch:
        for folder in classes:
            Path(scratch, "photos", folder.name).mkdir(parents=True)
            for path in sorted(folder.iterdir())[:each]:
                Path(scratch, "photos", folder.name, path.name).write_bytes(path.read_bytes())
        with Engine(Path(scratch, "c")) as collection:
            row("Photos", collection.index([Path(scratch, "photos")], DESCRIPTORS_ONLY).added)
            collection.models.add(siglip.NAME)
        with serving(Path(scratch, "c"), rerank=False) as server:
            ask(server, queries, photos(data)[:100])


def ask(server, queries, files):
    def search(text):
        return server.get("/v1/search", params={"text": text}).raise_for_status().json()["results"]

    row("First text query", f"{timed(search, 'a photo')[0]:.1f} s")
    for language, texts in queries.items():
        precisions = {
            name: np.mean([f"/{name}/" in result["name"] for result in search(text)])
            for name, text in texts.items()
        }
        worst = {name: float(value) for name, value in precisions.items() if value <= 0.6}
        row(language, f"precision at 10: {np.mean(list(precisions.values())):.3f}", worst)
    text = np.median(latencies(search, list(queries["English"].values())[:50]))
    plain = np.median(latencies(server.query, files))
    row("Median text query", f"{text:.0f} ms", f"plain {plain:.1f} ms", f"{text / plain:.1f} times")
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    row("Anonymous memory", f"{int(status.partition('RssAnon:')[2].split()[0]) / 1000:.0f} MB")


def main():
    each = {"type": int, "help": "photos of each class; by default all"}
    given = arguments(__doc__, each=each)
    words(given.data, given.each)


if __name__ == "__main__":
    main()
