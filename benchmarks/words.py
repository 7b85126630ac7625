"""siglip2 beside transformers' float32 pipeline, and search by words on Caltech-101."""

import io
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

from benchmarks.common import arguments, latencies, photos, row, timed
from benchmarks.harness.processes import serving
from indexer.engine import Engine
from indexer.execution.threads import chunks
from model.external import siglip
from ticnn.types.job_options import JobOptions

RATE_PHOTOS = 64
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


def reference(files):
    """Images a second, and their descriptors."""
    import torch
    from transformers import AutoImageProcessor, AutoModel

    processor = AutoImageProcessor.from_pretrained(siglip.REPOSITORY, backend="pil")
    network = AutoModel.from_pretrained(siglip.REPOSITORY)

    @torch.inference_mode()
    def embed(batch):
        inputs = processor([Image.open(io.BytesIO(data)) for data in batch], return_tensors="pt")
        pooled = network.get_image_features(**inputs).pooler_output
        return torch.nn.functional.normalize(pooled).numpy()

    embed(files[:2])
    seconds, made = timed(lambda: [embed(batch) for batch in chunks(files, 16)])
    return len(files) / seconds, np.concatenate(made)


def rates(data):
    """Ours is a whole `models add` with the model loaded: reading, embedding and storing."""
    paths = sorted((data / "ukbench").glob("*.jpg"))[::4][:RATE_PHOTOS]
    theirs, expected = reference([path.read_bytes() for path in paths])
    with TemporaryDirectory() as scratch, Engine(scratch, model=siglip.NAME) as collection:
        collection.index([data / "mirflickr/im1.jpg"], DESCRIPTORS_ONLY)
        ours = len(paths) / collection.index(paths).seconds
        page = collection.models.page(None, 1, len(paths))
    cosines = (page.descriptors[np.argsort(page.names)] * expected).sum(axis=1)
    row("siglip2", f"{ours:.1f}/s", f"transformers {theirs:.1f}/s", f"{ours / theirs:.2f} times")
    row("Cosine with transformers'", f"mean {cosines.mean():.4f}", f"least {cosines.min():.4f}")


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
    given = arguments(__doc__, each=each, only={"choices": ["rates", "words"]})
    if given.only != "words":
        rates(given.data)
    if given.only != "rates":
        words(given.data, given.each)


if __name__ == "__main__":
    main()
