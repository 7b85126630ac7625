"""`model`, `indexer` and `service` are common names, so a user's own file may hide ours."""

import os
import sys
from importlib.util import find_spec
from pathlib import Path

from ticnn.types.errors import NameClash

ROOT = Path(__file__).resolve().parent.parent  # the folder that holds our four packages


def hiding_file(package: str) -> Path | None:
    """The file that `import package` would give, if that is not ours."""
    if package in sys.modules:
        file = getattr(sys.modules[package], "__file__", None)
    else:
        file = getattr(find_spec(package), "origin", None)
    if file is None or Path(file).resolve().parent == (ROOT / package).resolve():
        return None
    return Path(file)


def refuse_clashes(*packages: str) -> None:
    """A library must leave its caller's imports alone, so it can only say what is wrong."""
    for package in packages:
        file = hiding_file(package)
        if file is not None:
            culprit = file.parent if file.name == "__init__.py" else file
            raise NameClash(
                f"{culprit} hides ticnn's own package {package!r}, which ticnn.Collection needs. "
                "Rename it or move it into a package of yours. Or run `ticnn serve` and use "
                "ticnn.Client, which works beside it."
            )


def prefer_own_packages() -> None:
    """Put our folder first, for this process and those that it starts. Only for the command."""
    if any(map(hiding_file, ("model", "indexer", "service"))):
        sys.path.insert(0, str(ROOT))
        folders = [str(ROOT), os.environ.get("PYTHONPATH")]
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, folders))
