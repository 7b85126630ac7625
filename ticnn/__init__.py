"""Find the same object or scene among your photos.

    import ticnn

    with ticnn.Collection("collection") as collection:  # or ticnn.Client("http://localhost:8000")
        collection.index("photos")
        best = collection.search("snapshot.jpg", rerank=True)[0]
        print(best.name, best.confidence)

The names in `__all__` are the public API. Each is imported at its first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from ticnn.types.errors import (
    BadImage,
    Busy,
    Cancelled,
    Conflict,
    DiskFull,
    Forbidden,
    InvalidInput,
    JobFailed,
    ModelError,
    NameClash,
    NotFound,
    Outage,
    SourceError,
    StorageError,
    TicnnError,
    TicnnWarning,
    TooLarge,
    Unauthorized,
    Unreachable,
)

_MODULES = {
    "Client": "ticnn.client",
    "Collection": "ticnn.collection",
    "Description": "indexer.maintenance.description",
    "Descriptors": "ticnn.results",
    "Detection": "ticnn.results",
    "Detections": "ticnn.results",
    "DuplicateGroup": "ticnn.results",
    "DuplicateMember": "ticnn.results",
    "Evaluation": "indexer.evaluation.result",
    "ExcludedImage": "ticnn.results",
    "Image": "ticnn.results",
    "ImageEncoder": "model.encoders.external.python_object",
    "IndexOptions": "indexer.backends.index_options",
    "Job": "ticnn.jobs",
    "JobResult": "ticnn.types.job_result",
    "Limits": "ticnn.types.limits",
    "Progress": "ticnn.types.progress",
    "Record": "ticnn.results",
    "Result": "ticnn.results",
    "Results": "ticnn.results",
}

if TYPE_CHECKING:
    from indexer.backends.index_options import IndexOptions
    from indexer.evaluation.result import Evaluation
    from indexer.maintenance.description import Description
    from model.encoders.external.python_object import ImageEncoder
    from ticnn.client import Client
    from ticnn.collection import Collection
    from ticnn.jobs import Job
    from ticnn.results import (
        Descriptors,
        Detection,
        Detections,
        DuplicateGroup,
        DuplicateMember,
        ExcludedImage,
        Image,
        Record,
        Result,
        Results,
    )
    from ticnn.types.job_result import JobResult
    from ticnn.types.limits import Limits
    from ticnn.types.progress import Progress
else:  # hidden from type checkers, which would otherwise accept any name

    def __getattr__(name: str) -> object:
        if name == "__version__":
            return import_module("importlib.metadata").version("ticnn")
        if name not in _MODULES:
            raise AttributeError(f"module 'ticnn' has no attribute {name!r}")
        if name == "Collection" or _MODULES[name].startswith(("indexer.", "model.")):
            import_module("ticnn.clashes").refuse_clashes("model", "indexer")
        globals()[name] = getattr(import_module(_MODULES[name]), name)
        return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


__version__: str
__all__ = [
    "BadImage",
    "Busy",
    "Cancelled",
    "Client",
    "Collection",
    "Conflict",
    "Description",
    "Descriptors",
    "Detection",
    "Detections",
    "DiskFull",
    "DuplicateGroup",
    "DuplicateMember",
    "Evaluation",
    "ExcludedImage",
    "Forbidden",
    "Image",
    "ImageEncoder",
    "IndexOptions",
    "InvalidInput",
    "Job",
    "JobFailed",
    "JobResult",
    "Limits",
    "ModelError",
    "NameClash",
    "NotFound",
    "Outage",
    "Progress",
    "Record",
    "Result",
    "Results",
    "SourceError",
    "StorageError",
    "TicnnError",
    "TicnnWarning",
    "TooLarge",
    "Unauthorized",
    "Unreachable",
]
