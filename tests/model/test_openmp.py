"""Where FAISS has an OpenMP runtime of its own, as on macOS, it never meets torch in a process."""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import psutil
import pytest
from safetensors.numpy import save_file

from model.catalogue import load_model
from model.imaging import Decoder
from model.runtime import Compute, Preprocesses, ReadsText
from model.runtime.separate import RuntimeProxy
from tests.support.encoders import write_onnx
from tests.support.paths import ROOT
from tests.support.pictures import jpeg, write
from ticnn.types.errors import ModelError


@pytest.fixture
def as_on_macos(tmp_path):
    """Runs a script with the real FAISS, laid out like its wheel for macOS."""
    real = Path(find_spec("faiss").origin).parent
    packages = write(tmp_path / "packages", {"faiss/.dylibs/libomp.dylib": b""})
    for path in real.iterdir():
        if path.name != ".dylibs":
            (packages / "faiss" / path.name).symlink_to(path)
    for path in real.parent.glob("faiss*.libs"):
        (packages / path.name).symlink_to(path)
    write(tmp_path / "p", {f"{seed}.jpg": seed for seed in range(3)})

    def run(script):
        variables = os.environ | {"PYTHONPATH": os.pathsep.join([str(packages), str(ROOT)])}
        command = [sys.executable, "-c", f"import sys, ticnn\n{script}"]
        done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, env=variables)
        assert done.returncode == 0, done.stderr
        return done

    return run


def test_weights_are_imported_and_run_beside_faiss(as_on_macos, small_model, tmp_path):
    save_file(load_model(small_model).weights, tmp_path / "plain.safetensors")
    done = as_on_macos("""
with ticnn.Collection("c", model="plain.safetensors", runtime="torch") as collection:
    collection.index("p", local_features=False)
    print(collection.search("p/1.jpg")[0].name, "faiss" in sys.modules, "torch" in sys.modules)
""")
    assert (done.stdout.split(), done.stderr) == (["p/1.jpg", "True", "False"], "")


def test_a_program_that_has_torch_does_without_faiss(as_on_macos, small_model):
    done = as_on_macos(f"""
import numpy, torch
from indexer.search.kmeans import kmeans

with ticnn.Collection("c", model={str(small_model)!r}) as collection:
    collection.index("p", local_features=False)
    print(*[hit.name for hit in collection.search("p/1.jpg", k=1)])
    print(*[hit.name for hit in collection.search("p/1.jpg", prefix="p/2")])
points = numpy.array([[0], [2], [10], [12]], "f4")
print(*sorted(kmeans(points, 2, 5, 0).ravel().round()), "faiss" in sys.modules)
""")
    assert done.stdout.split() == ["p/1.jpg", "p/2.jpg", "1.0", "11.0", "False"]
    assert "every search reads all descriptors" in done.stderr


def test_a_proxy_has_its_runtimes_methods_and_outlives_a_crash(tmp_path):
    checkpoint = load_model(write_onnx(tmp_path / "cells.onnx"))
    direct = Compute().open(checkpoint)
    others = set(psutil.Process().children())
    proxy = RuntimeProxy("model.external.onnx_file:open_runtime", (checkpoint, Compute()))
    assert (isinstance(proxy, Preprocesses), isinstance(proxy, ReadsText)) == (True, False)
    picture = Decoder().decode(jpeg(0), checkpoint.decode_side)
    pixels = [proxy.prepare(picture)]
    expected = direct.embed([direct.prepare(picture)])
    np.testing.assert_array_equal(proxy.embed(pixels), expected)

    (helper,) = set(psutil.Process().children()) - others
    helper.kill()
    with pytest.raises(ModelError, match="crashed"):
        proxy.embed(pixels)
    np.testing.assert_array_equal(proxy.embed(pixels), expected)


def test_an_error_comes_back_as_it_was_raised():
    with pytest.raises(ModelError, match="There is no model 'nonsense'"):
        RuntimeProxy("model.catalogue:load_model", ("nonsense",))
