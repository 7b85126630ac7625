"""`ticnn items`, and items in the answers of `ticnn query`."""

import csv
import json
import shlex

from typer.testing import CliRunner

from service.cli.main import app
from tests.support.pictures import jpeg, write
from ticnn.types.errors import InvalidInput


def test_items_on_the_command_line(public, tmp_path, monkeypatch):
    def invoke(line):
        return CliRunner().invoke(app, shlex.split(line))

    def run(line):
        result = invoke(line)
        assert result.exit_code == 0, result.exception
        return result.stdout

    monkeypatch.chdir(write(tmp_path, {"query.jpg": 1}))
    for seed in 1, 2:
        public.add(jpeg(seed), f"{seed}.jpg")
    run("items put a/1 1.jpg 2 --set 'title==Boot\x1b' --set price=9,5 --set brand=Acme")
    listed = run("items --contains boot --filter 'price<10'")
    assert ("9.50" in listed, "1 of 1 items" in listed, "\x1b" in listed) == (True, True, False)
    assert json.loads(run("items show a/1 --json"))["pictures"] == [1, 2]
    assert "2 2.jpg" in run("items show a/1")
    assert run("items public brand").splitlines()[-1].split() == ["brand", "1", "public"]

    _, line = run("query query.jpg --no-rerank").splitlines()
    assert line.split()[2:4] == ["1.jpg", "a/1"]
    run("query query.jpg --no-rerank --out out.csv")
    (row,) = csv.DictReader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines())
    assert (row["id"], row["item"], row["title"][:6], row["price"]) == ("1", "a/1", "'=Boot", "9.5")

    for wrong in "items show", "items boot", "items put a --set price=cheap", "items public":
        assert isinstance(invoke(wrong).exception, InvalidInput)
    run("items remove a/1")
    assert "0 of 0 items" in run("items")
