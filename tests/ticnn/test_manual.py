"""The examples of docs/python.md."""

import re

import pytest

from benchmarks.harness.processes import serving
from tests.support.paths import ROOT
from tests.support.pictures import drawing, encode, write
from tests.support.scenes import side_by_side

PAGE = ROOT / "docs/python.md"


@pytest.mark.filterwarnings("error::ticnn.TicnnWarning")
def test_the_examples_run(tmp_path, monkeypatch, capsys):
    write(tmp_path / "photos", {"mug.jpg": 21, "hat.jpg": 22, "vase.jpg": 23})
    snapshot = drawing(21).rotate(8).crop((30, 20, 290, 220))
    write(tmp_path, {"snapshot.jpg": encode(snapshot), "shelf.jpg": encode(side_by_side(21, 22))})
    monkeypatch.chdir(tmp_path)
    with serving(tmp_path / "collection", roots=tmp_path, api_key="secret") as server:
        names = {"URL": str(server.base_url), "KEY": "secret"}
        for example in re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL):
            exec(example, names)
    printed = capsys.readouterr().out
    for line in "3 added, 0 failed", "1 of photos/hat.jpg", "422 The file is not an image":
        assert line in printed
