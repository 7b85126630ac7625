"""Find the same object or scene among your photos.

    import ticnn

    with ticnn.Collection("collection") as collection:  # or ticnn.Client("http://localhost:8000")
        collection.index("photos")
        best = collection.search("snapshot.jpg")[0]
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
    Outdated,
    SourceError,
    StorageError,
    TicnnError,
    TicnnWarning,
    TooLarge,
    Unauthorized,
    Unreachable,
)

_MODULES = {
    "ChangedNames": "ticnn.types.images",
    "Client": "ticnn.client",
    "Collection": "ticnn.collection",
    "CollectionInfo": "ticnn.types.keys",
    "Description": "ticnn.types.description",
    "Descriptors": "ticnn.types.descriptors",
    "Detection": "ticnn.types.detections",
    "Detections": "ticnn.types.detections",
    "DuplicateGroup": "ticnn.types.duplicates",
    "DuplicateMember": "ticnn.types.duplicates",
    "Evaluation": "ticnn.types.evaluation",
    "EvaluationState": "ticnn.types.serving",
    "ExcludedImage": "ticnn.types.images",
    "FeedInfo": "ticnn.types.feeds",
    "FeedbackState": "ticnn.types.feedback",
    "FieldSummary": "ticnn.types.description",
    "Grant": "ticnn.types.keys",
    "Group": "ticnn.types.groups",
    "Image": "ticnn.types.images",
    "ImageEncoder": "model.external.python_object",
    "IndexOptions": "indexer.backends.index_options",
    "Item": "ticnn.types.items",
    "ItemDetails": "ticnn.types.items",
    "ItemField": "ticnn.types.items",
    "ItemPage": "ticnn.types.items",
    "Job": "ticnn.jobs",
    "JobResult": "ticnn.types.job_result",
    "JobState": "ticnn.types.serving",
    "Key": "ticnn.types.keys",
    "Limits": "ticnn.types.limits",
    "LoggedResult": "ticnn.types.feedback",
    "LoggedSearch": "ticnn.types.feedback",
    "ModelState": "ticnn.types.description",
    "NewKey": "ticnn.types.keys",
    "Permissions": "ticnn.types.serving",
    "PictureMatch": "ticnn.types.matches",
    "Progress": "ticnn.types.progress",
    "Result": "ticnn.types.results",
    "Results": "ticnn.types.results",
    "SearchLog": "ticnn.types.feedback",
    "SourceInfo": "ticnn.types.description",
    "Unit": "ticnn.types.detections",
}

if TYPE_CHECKING:
    from indexer.backends.index_options import IndexOptions
    from model.external.python_object import ImageEncoder
    from ticnn.client import Client
    from ticnn.collection import Collection
    from ticnn.jobs import Job
    from ticnn.types.description import Description, FieldSummary, ModelState, SourceInfo
    from ticnn.types.descriptors import Descriptors
    from ticnn.types.detections import Detection, Detections, Unit
    from ticnn.types.duplicates import DuplicateGroup, DuplicateMember
    from ticnn.types.evaluation import Evaluation
    from ticnn.types.feedback import FeedbackState, LoggedResult, LoggedSearch, SearchLog
    from ticnn.types.feeds import FeedInfo
    from ticnn.types.groups import Group
    from ticnn.types.images import ChangedNames, ExcludedImage, Image
    from ticnn.types.items import Item, ItemDetails, ItemField, ItemPage
    from ticnn.types.job_result import JobResult
    from ticnn.types.keys import CollectionInfo, Grant, Key, NewKey
    from ticnn.types.limits import Limits
    from ticnn.types.matches import PictureMatch
    from ticnn.types.progress import Progress
    from ticnn.types.results import Result, Results
    from ticnn.types.serving import EvaluationState, JobState, Permissions
else:  # hidden from type checkers, which would otherwise accept any name

    def __getattr__(name: str) -> object:
        if name == "__version__":
            return import_module("importlib.metadata").version("ticnn")
        if name not in _MODULES:
            raise AttributeError(f"module 'ticnn' has no attribute {name!r}")
        if name == "Collection" or _MODULES[name].startswith(("indexer", "model")):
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
    "ChangedNames",
    "Client",
    "Collection",
    "CollectionInfo",
    "Conflict",
    "Description",
    "Descriptors",
    "Detection",
    "Detections",
    "DiskFull",
    "DuplicateGroup",
    "DuplicateMember",
    "Evaluation",
    "EvaluationState",
    "ExcludedImage",
    "FeedInfo",
    "FeedbackState",
    "FieldSummary",
    "Forbidden",
    "Grant",
    "Group",
    "Image",
    "ImageEncoder",
    "IndexOptions",
    "InvalidInput",
    "Item",
    "ItemDetails",
    "ItemField",
    "ItemPage",
    "Job",
    "JobFailed",
    "JobResult",
    "JobState",
    "Key",
    "Limits",
    "LoggedResult",
    "LoggedSearch",
    "ModelError",
    "ModelState",
    "NameClash",
    "NewKey",
    "NotFound",
    "Outage",
    "Outdated",
    "Permissions",
    "PictureMatch",
    "Progress",
    "Result",
    "Results",
    "SearchLog",
    "SourceError",
    "SourceInfo",
    "StorageError",
    "TicnnError",
    "TicnnWarning",
    "TooLarge",
    "Unauthorized",
    "Unit",
    "Unreachable",
]
