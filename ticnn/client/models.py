"""The collection's models and their descriptors."""

import os
from typing import Any
from urllib.parse import quote

import numpy as np

from ticnn.arguments import (
    Names,
    PathLike,
    vector_names,
    vector_rows,
)
from ticnn.client.base import PAGE_SIZE, query_parameters
from ticnn.client.tasks import Reporter, Tasks
from ticnn.connection import parsed
from ticnn.types.description import ModelState
from ticnn.types.descriptors import Descriptors
from ticnn.types.errors import InvalidInput, Problem
from ticnn.types.job_result import JobResult
from ticnn.warning import unused_names, warn_caller

# A JSON body may have 1 MiB, and a number takes up to 24 bytes.
VALUES_A_REQUEST = 40_000
NAME_VALUES = 20  # numbers that a name counts as


class Models(Tasks):
    def models(self) -> list[ModelState]:
        """The default model and then the others: `name`, `dimensions`, `text` and `images`."""
        listed = self._ask("GET", "/v1/models")["models"]
        return [parsed(ModelState, model) for model in listed]

    def add_model(
        self, model: PathLike, *, use_thumbnails: bool = False, progress: Reporter | None = None
    ) -> JobResult:
        """Have the server embed every image with one more model, and wait for the result.

        `model` is a name, hf:ORG/NAME, or a file or folder under the server's roots.
        """
        if not isinstance(model, str | os.PathLike):
            raise InvalidInput("A server cannot run a Python object. Use import_descriptors().")
        body = {"name": os.fspath(model), "use_thumbnails": bool(use_thumbnails)}
        job = self._job(self._ask("POST", "/v1/models", json=body))
        result: JobResult = job.wait(progress=progress)
        return result

    def remove_model(self, name: str) -> None:
        """Forget a model that is not the default, and its descriptors."""
        self._connection.send("DELETE", f"/v1/models/{quote(name, safe='')}")

    def set_default_model(self, name: str) -> None:
        """Choose the model of searches that name none."""
        self._ask("PUT", "/v1/default-model", json={"name": name})

    def descriptors(self, model: str | None = None) -> Descriptors:
        """A model's stored descriptors, with their images' ids and names."""
        params = query_parameters(model=model, limit=PAGE_SIZE)
        pages = []
        while True:
            page = self._ask("GET", "/v1/descriptors", params=params)
            pages.append((page["ids"], page["names"], np.array(page["descriptors"], np.float32)))
            if page["next"] is None:
                model_facts = page["model"], page["fingerprint"], page["dimensions"]
                return Descriptors._of(*model_facts, pages)
            params |= {"model": page["model"], "after": page["next"]}

    def import_descriptors(
        self, names: Names, vectors: Any, model: str, *, fingerprint: str | None = None
    ) -> int:
        """Store a vector for each named image, and return how many were stored.

        An unknown `model` is added, as descriptors only. To fill in a model that ticnn runs, give
        its `fingerprint`.
        """
        listed = vector_names(names)
        rows = vector_rows(vectors)
        if len(rows) != len(listed):
            raise InvalidInput(f"Give one vector for each name, not {len(rows)} for {len(listed)}.")
        step = max(1, VALUES_A_REQUEST // (len(rows[0]) + NAME_VALUES))
        imported = 0
        unused: list[Problem] = []
        for start in range(0, len(rows), step):
            body: dict[str, Any] = {
                "names": listed[start : start + step],
                "descriptors": rows[start : start + step],
            }
            body |= {"model": model, "fingerprint": fingerprint}
            answer = self._ask("PUT", "/v1/descriptors", json=body)
            imported += answer["imported"]
            unused += parsed(list[Problem], answer["unmatched"])
        warn_caller(unused_names(unused))
        return imported
