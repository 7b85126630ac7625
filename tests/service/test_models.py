"""Models, words and vectors over HTTP and on the command line."""

import numpy as np
import pytest

from benchmarks.harness.processes import serving, ticnn, ticnn_json
from tests.support.encoders import write_onnx
from tests.support.http import KEY, refused
from tests.support.pictures import jpeg, write
from ticnn.types.errors import Cancelled


@pytest.fixture
def folder(collection, tmp_path):
    collection.index([write(tmp_path / "root/p", {f"{n}.jpg": n for n in range(3)})])
    write_onnx(tmp_path / "root/cells.onnx")
    return tmp_path / "collection"


def test_the_routes(folder, tmp_path, other_model):
    with serving(folder, roots=tmp_path / "root", api_key=KEY, read_key="reader") as server:
        server.headers["X-API-Key"] = KEY
        assert refused(server.get("/v1/search?text=cat"), 422, "ticnn models add siglip2")
        assert refused(server.post("/v1/models", json={"name": str(other_model)}), 403, "roots")
        assert refused(server.post("/v1/models", json={"name": "siglip"}), 422, "siglip2")
        assert server.run("/v1/models", name="cells.onnx")["result"]["embedded"] == {"cells": 3}
        assert refused(server.get("/v1/search?text=cat&model=cells"), 422, "does not read text")
        page = server.get("/v1/descriptors?model=cells&limit=2").json()
        assert (page["names"], page["next"]) == (["p/0.jpg", "p/1.jpg"], 2)

        server.headers["X-API-Key"] = "reader"
        body = {"vector": page["descriptors"][1], "model": "cells", "k": 3}
        found = server.post("/v1/query/vector?k=1", json=body).json()["results"]
        assert [result["name"] for result in found] == ["p/1.jpg"]
        assert refused(server.post("/v1/query/vector", json={"vector": [1]}), 422, "256 values")
        assert refused(server.delete("/v1/models/cells"), 403, "read-only")

        server.headers["X-API-Key"] = KEY
        models = server.put("/v1/default-model", json={"name": "cells"}).json()["models"]
        assert [(m["name"], m["default"]) for m in models] == [("cells", True), ("small", False)]
        assert server.query(jpeg(2), rerank=True).json()["results"][0]["name"] == "p/2.jpg"
        assert refused(server.delete("/v1/models/cells"), 409, "default")
        assert server.delete("/v1/models/small").status_code == 204
        assert refused(server.delete("/v1/models/small"), 404, "no model")


def test_a_server_makes_up_what_a_model_has_missed(collection, folder, other_model):
    def stop(progress):
        if progress.stage == "local features":
            raise Cancelled("stop")

    collection.models.add(other_model)
    with pytest.raises(Cancelled):
        collection.index([write(folder.parent / "root/p", {"3.jpg": 3})], report=stop)
    with serving(folder) as server:
        assert server.finished("/v1/jobs/1")["result"]["embedded"] == {"other": 1}


def test_the_commands(folder, tmp_path):
    added = ticnn("models", "add", tmp_path / "root/cells.onnx", collection=folder)
    assert "cells: 3 images embedded" in added.stdout
    ticnn("export", "--out", tmp_path / "d.npz", "--model", "cells", collection=folder)
    with np.load(tmp_path / "d.npz") as exported:
        vectors = exported["descriptors"][:, :5]
        np.savez(tmp_path / "short.npz", names=exported["names"], descriptors=vectors)
    assert ticnn_json("import", tmp_path / "short.npz", collection=folder)["imported"] == 3
    np.save(tmp_path / "q.npy", vectors[2])
    found = ticnn_json("query", tmp_path / "q.npy", "--model", "short", collection=folder)
    assert found["results"][0]["name"] == "p/2.jpg"
    listed = ticnn("models", "remove", "cells", collection=folder).stdout.splitlines()
    assert [line.split()[:3] for line in listed[1:]] == [["small", "256", "3"], ["short", "5", "3"]]
    assert "models add siglip2" in ticnn("search", "a", "cat", collection=folder, status=2).stderr
