"""What an installation chooses on each kind of machine. `.ci/run` makes a real one."""

import json
import re
import shutil
import subprocess
import sys

import pytest
from packaging.requirements import Requirement

from benchmarks.harness.processes import environment
from tests.support.paths import ROOT

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="its stand-ins are for Linux")


def program(folder, name, script):
    path = folder / name
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return path


def nvidia_smi(folder, driver, *capabilities):
    """A line for each card. Drivers before 510 do not know the field compute_cap."""
    drivers = " ".join([driver] * max(len(capabilities), 1))
    answer = f"printf '%s\\n' {' '.join(capabilities)}" if capabilities else "exit 2"
    script = f"case $1 in *driver_version) printf '%s\\n' {drivers} ;; *) {answer} ;; esac"
    program(folder, "nvidia-smi", script)


def run(*command, **variables):
    command = list(map(str, command))
    settings = environment() | {name: str(value) for name, value in variables.items()}
    return subprocess.run(command, capture_output=True, text=True, env=settings, cwd=ROOT)


@pytest.mark.parametrize(
    ("card", "status", "reason"),
    [
        (None, 1, ""),
        (("580.65.06", "7.5"), 0, ""),
        (("590.44.01", "6.1", "12.0"), 0, ""),
        (("580.65.06", "6.1"), 1, "compute capability 6.1, and PyTorch needs 7.5"),
        (("570.86.10", "8.9"), 1, "driver is 570.86.10, and PyTorch needs 580"),
        (("470.256.02",), 1, "driver is 470.256.02"),
    ],
)
def test_only_a_usable_card_gets_the_gpu_packages(tmp_path, card, status, reason):
    if card:
        nvidia_smi(tmp_path, *card)
    done = run(sys.executable, "requirements/gpu_check.py", PATH=tmp_path)
    assert (done.returncode, bool(done.stdout), done.stderr) == (status, bool(reason), "")
    assert reason in done.stdout


def test_a_plain_installation_has_no_torch_and_extras_add_it():
    metadata = json.loads(run(sys.executable, "-m", "hatchling", "metadata").stdout)
    sets = {"plain": metadata["dependencies"], **metadata["optional-dependencies"]}
    large = {"faiss-cpu", "faiss-gpu", "torch"}
    taken = {name: large & {Requirement(line).name for line in sets[name]} for name in sets}
    assert taken["plain"] == {"faiss-cpu"}
    assert taken["train"] == taken["torch"] == {"torch"}
    assert taken["gpu"] == {"faiss-gpu", "torch"}


def test_the_gpu_set_has_one_nvrtc():
    text = "".join((ROOT / "requirements" / name).read_text() for name in ("gpu.txt", "cuda.txt"))
    assert re.findall(r"^(\S*nvrtc\S*)==", text, re.MULTILINE) == ["nvidia-cuda-nvrtc"]


@pytest.fixture
def start(tmp_path):
    """Runs a copy of ./run, with no Python on the path but those that the test puts there."""
    home = tmp_path / "home"
    shutil.copytree(ROOT / "requirements", home / "requirements")
    for name in "run", "pyproject.toml":
        shutil.copy(ROOT / name, home)
    (tmp_path / "tools").mkdir()
    for name in "cat", "cksum", "cut", "dirname", "uname":
        (tmp_path / "tools" / name).symlink_to(shutil.which(name))
    return lambda: run(home / "run", PATH=f"{tmp_path}:{tmp_path}/tools", PYTHON="")


@pytest.mark.parametrize("version", [(3, 10, 9), (3, 15, 0)])
def test_a_python_without_wheels_is_not_taken(start, tmp_path, version):
    pretend = f"import sys; sys.version_info = {version}; exec(sys.argv[1])"
    program(tmp_path, "python3", f'exec {sys.executable} -c "{pretend}" "$2"')
    done = start()
    assert (done.returncode, (tmp_path / "home/.venv").exists()) == (1, False)
    assert "needs Python 3.11 to 3.14" in done.stderr


@pytest.mark.parametrize(
    ("system", "cause"),
    [
        ("Darwin x86_64", "Intel Macs"),
        ("Darwin arm64", "macOS 15"),
        ("MINGW64_NT-10.0 x86_64", "On Windows"),
    ],
)
def test_a_system_without_wheels_is_told_before_any_download(start, tmp_path, system, cause):
    program(tmp_path, "uname", f"echo {system}")
    program(tmp_path, "sw_vers", "echo 14.7.1")
    done = start()
    assert (done.returncode, cause in done.stderr) == (1, True), done.stderr


def test_an_extra_is_installed_at_its_first_need_and_only_under_run(tmp_path):
    """Python starts without its packages, and the installer's stand-in supplies one."""
    script = "from model.optional import require_torch; require_torch(); require_torch()"
    command = sys.executable, "-S", "-B", "-c", script
    assert 'pip install ".[train]"' in run(*command, PYTHONPATH=tmp_path).stderr

    failing = program(tmp_path, "failing", "exit 1")
    done = run(*command, PYTHONPATH=tmp_path, TICNN_INSTALLER=failing)
    assert "Try again with `./run install train`" in done.stderr

    installer = program(tmp_path, "installer", f'echo "$@"; touch {tmp_path}/torch.py')
    done = run(*command, PYTHONPATH=tmp_path, TICNN_INSTALLER=installer)
    assert (done.returncode, done.stdout) == (0, "install train\n"), done.stderr
