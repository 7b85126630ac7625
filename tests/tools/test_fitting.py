"""Each command that makes a shipped file, at a tiny size."""

import json

import numpy as np
import pytest
from safetensors.numpy import load_file

from indexer.search.score.confidence import ScoreModel, as_rows
from indexer.search.score.evidence import Evidence
from model.features import quantiser, siglip_statistics
from tests.support.pictures import view, write
from tools.fitting import cases, score
from tools.fitting.__main__ import main
from tools.fitting.artwork import Photos


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    return write(tmp_path_factory.mktemp("photos"), {f"{seed}.jpg": seed for seed in range(42)})


def run(*arguments):
    main(list(map(str, arguments)))


def shapes(path):
    return {name: array.shape for name, array in load_file(path).items()}


@pytest.mark.parametrize("kind", dict.fromkeys(cases.KINDS), ids=lambda kind: kind.__name__)
def test_every_made_query_has_a_stored_answer(photos, kind):
    stock = Photos(sorted(photos.iterdir())[:12])
    family = kind(stock, stock, np.random.default_rng(0))
    answers = [
        {name for name, grade in query.grades.items() if grade >= cases.SAME_THING}
        for query in family.queries
    ]
    assert answers
    assert all(names and names <= set(family.stored) for names in answers)


def test_packs(photos, tmp_path):
    run("packs", photos, "--count", 6, "--out", tmp_path)
    assert len(list(tmp_path.glob("*.jpg"))) == 6


def test_siglips_statistics(photos, tmp_path, data):
    run("siglip", photos, "--count", 3, "--out", tmp_path)
    assert shapes(tmp_path / siglip_statistics.FILE.name) == shapes(siglip_statistics.FILE)


def test_the_quantiser(photos, tmp_path):
    run("quantiser", photos, "--count", 12, "--out", tmp_path)
    assert shapes(tmp_path / quantiser.FILE.name) == shapes(quantiser.FILE)


def test_the_score(photos, tmp_path, capsys, monkeypatch, data):
    monkeypatch.setattr(score, "STEPS", 60)
    monkeypatch.setattr(cases, "KINDS", (cases.covers,))
    real = tmp_path / "things"
    write(real, {"catalogue/a.jpg": 50, "snapshots/a/0.jpg": view(50, 2)})
    (real / "truth.json").write_text(json.dumps({"a/0.jpg": ["a.jpg"]}))
    run("score", photos, "--real", real, "--count", 2, "--folds", 2, "--out", tmp_path)
    assert "things | 100.0%" in capsys.readouterr().out
    matching = Evidence(inliers=4, support=4, agreement=0.8, agreeing_area=5, likeness=0.7)
    for name in "light.json", "full.json":
        stranger, match = ScoreModel.load(tmp_path / name)(as_rows([Evidence(), matching]))
        assert stranger < min(match, 0)
