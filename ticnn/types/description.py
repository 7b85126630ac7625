"""What a collection says of itself: its sources, models, fields and health."""

from dataclasses import dataclass, field

from ticnn.types.errors import Problem
from ticnn.types.keyed import Keyed
from ticnn.types.metadata import Scalar


@dataclass(frozen=True)
class ModelFacts(Keyed):
    generation: int
    name: str
    architecture: str
    input_size: int
    dimensions: int
    fingerprint: str


@dataclass(frozen=True)
class IndexInfo(Keyed):
    type: str  # a FAISS factory string, or pgvector's HNSW
    device: str
    recall_at_10: float  # against exact search, measured when the index was built
    effort: int | None  # the search width, nprobe or efSearch; None for exact search


@dataclass(frozen=True)
class SourceInfo(Keyed):
    """A folder or an archive that has been indexed."""

    name: str
    location: str
    images: int
    excluded: int = 0  # files that scans pass over


@dataclass(frozen=True)
class LocalFeatureInfo(Keyed):
    wanted: bool  # whether jobs and uploads make them
    images: int  # that have them


@dataclass(frozen=True)
class ModelState(Keyed):
    """One of a collection's models."""

    name: str
    architecture: str
    dimensions: int
    fingerprint: str
    default: bool
    text: bool  # whether it searches by words
    images: int  # that it has described


@dataclass(frozen=True)
class Description(Keyed):
    """A collection's facts."""

    images: int
    uploads: int
    sources: list[SourceInfo]
    model: ModelFacts
    reindexing_to: list[str]  # models of a reindex that has not finished
    index: IndexInfo
    device: str
    format: int
    sequence: int
    bytes_on_disk: int
    rerank_by_default: bool = True
    local_features: LocalFeatureInfo = LocalFeatureInfo(wanted=False, images=0)
    models: list[ModelState] = field(default_factory=list)  # the default one first
    light: bool = False  # whether it leaves out the models that must be downloaded
    offered_model: str | None = None  # one that it lacks, and that would improve its searches
    watch_problems: list[Problem] = field(default_factory=list)  # sources that are not followed
    missing: int = 0  # images whose files are gone


@dataclass(frozen=True)
class ValueCount(Keyed):
    value: Scalar
    images: int


@dataclass(frozen=True)
class FieldSummary(Keyed):
    """A field that a filter can name."""

    name: str
    images: int  # that have it
    common: list[ValueCount]  # its values, the most common first


@dataclass(frozen=True)
class CheckResult(Keyed):
    ok: bool
    images: int
    problems: list[str]  # the collection itself is damaged
    warnings: list[str]  # originals out of reach, or images that a model lacks; search still works
