"""Which kind of FAISS index a collection of a given size gets."""

import math
from dataclasses import dataclass

from model.runtime.openmp import must_avoid_faiss
from ticnn.types.errors import InvalidInput

EXACT = "Flat"
POINTS_PER_LIST = 39  # FAISS needs about this many training points for each centroid


@dataclass(frozen=True)
class IndexOptions:
    factory: str | None = None  # a FAISS factory string, in place of the automatic choice
    memory: int = 1 << 30  # bytes that the index may take
    exact_bytes: int = 100 << 20  # exact search while the descriptors fit in this

    def choose(self, count: int, dimensions: int) -> str:
        """The factory string for `count` descriptors."""
        if self.factory:
            return self.factory
        if 4 * dimensions * count <= min(self.exact_bytes, self.memory) or count < 1024:
            return EXACT
        # A power of two near twice the square root, but no more than can be trained.
        best_power = round(math.log2(2 * math.sqrt(count)))
        lists = 1 << min(best_power, int(math.log2(count / POINTS_PER_LIST)))
        # The finest codes that fit in memory. Product quantisation needs 10,000 to train on.
        code_sizes = {"SQ8": dimensions, "SQ4": dimensions // 2}
        for codes, size in code_sizes.items():
            if count * (size + 16) <= self.memory or (codes == "SQ4" and count < 10_000):
                return f"IVF{lists},{codes}"
        parts = 64 if count * (64 + 16) <= self.memory else 32
        if parts >= dimensions // 2:  # which would be no smaller
            return f"IVF{lists},SQ4"
        # The parts must be of equal length. Zeros at the end of a vector change no distance.
        padded = parts * math.ceil(dimensions / parts)
        padding = "" if padded == dimensions else f"Pad{padded},"
        return f"{padding}IVF{lists},PQ{parts}"

    def check(self, dimensions: int) -> None:
        if self.factory is None or must_avoid_faiss():
            return
        import faiss

        try:
            index = faiss.index_factory(dimensions, self.factory)
        except RuntimeError as error:
            raise InvalidInput(
                f"FAISS cannot build {self.factory!r} for {dimensions} dimensions. "
                "Use a factory string such as Flat, HNSW32 or IVF1024,SQ8."
            ) from error
        if isinstance(index, faiss.IndexIDMap):
            raise InvalidInput(f"Leave IDMap out of {self.factory!r}: ticnn keeps the ids itself.")
