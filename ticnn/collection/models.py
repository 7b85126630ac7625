"""A collection's models, and their descriptors."""

from dataclasses import replace
from pathlib import Path

from numpy.typing import ArrayLike

from indexer.ingest.reindex import ReindexResult
from indexer.maintenance.descriptor_files import NamedVectors, read_file
from model.external.python_object import ImageEncoder
from ticnn.arguments import Names, PathLike, expanded, vector_names
from ticnn.collection.base import Base, model_of
from ticnn.types.description import ModelState
from ticnn.types.descriptors import DescriptorPage, Descriptors, ImportResult
from ticnn.types.job_result import JobResult
from ticnn.types.progress import Reporter, silent
from ticnn.warning import unused_names


class Models(Base):
    def models(self) -> list[ModelState]:
        """The default model and then the others: `name`, `dimensions`, `text` and `images`."""
        return self._engine.models.all()

    def add_model(
        self,
        model: PathLike | ImageEncoder,
        *,
        use_thumbnails: bool = False,
        ray: str | None = None,
        progress: Reporter | None = None,
    ) -> JobResult:
        """Embed every image with one more model, and from then on every new one too.

        `model` is a name, hf:ORG/NAME, a file, a folder or an `ImageEncoder`. A call that is
        interrupted keeps its work. `use_thumbnails` stands in for originals that are gone.
        """
        return self._engine.models.add(
            model_of(model), progress or silent, use_thumbnails=use_thumbnails, ray=ray
        )

    def remove_model(self, name: str) -> None:
        """Forget a model that is not the default, and its descriptors."""
        self._engine.models.remove(str(name))

    def set_default_model(self, name: str) -> None:
        """Choose the model of searches that name none."""
        self._engine.models.set_default(str(name))

    def reindex(
        self,
        model: PathLike | ImageEncoder,
        *,
        use_thumbnails: bool = False,
        progress: Reporter | None = None,
    ) -> ReindexResult:
        """Replace the default model. `use_thumbnails` stands in for originals that are gone."""
        report = progress or silent
        return self._engine.reindex(model_of(model), report, use_thumbnails=use_thumbnails)

    def descriptors(self, model: str | None = None) -> Descriptors:
        """A model's stored descriptors, with their images' ids and names."""
        found = self._engine.models.named(model)
        pages = [(p.ids, p.names, p.descriptors) for p in self._engine.models.pages(found)]
        return Descriptors._of(found.name, found.fingerprint, found.dimensions, pages)

    def descriptor_page(
        self, model: str | None = None, *, after: int = 0, limit: int = 100
    ) -> DescriptorPage:
        """One page of them, as plain lists. `after` is the previous page's `next`."""
        page = self._engine.models.page(model, after, limit)
        ids = page.ids.tolist()
        return DescriptorPage(
            model=page.model.name,
            fingerprint=page.model.fingerprint,
            dimensions=page.model.dimensions,
            ids=ids,
            names=page.names,
            descriptors=page.descriptors.tolist(),
            next=ids[-1] if len(ids) == limit else None,
        )

    def import_descriptors(
        self, names: Names, vectors: ArrayLike, model: str, *, fingerprint: str | None = None
    ) -> int:
        """Store a vector for each named image, and return how many were stored.

        An unknown `model` is added, as descriptors only. To fill in a model that ticnn runs, give
        its `fingerprint`.
        """
        result = self.store_descriptors(names, vectors, model, fingerprint=fingerprint)
        self._warn([unused_names(result.unmatched)])
        return result.imported

    def store_descriptors(
        self, names: Names, vectors: ArrayLike, model: str, *, fingerprint: str | None = None
    ) -> ImportResult:
        """As `import_descriptors`, but the result lists each `unmatched` name, with the reason."""
        given = NamedVectors.of(vector_names(names), vectors, str(model), fingerprint)
        return self._engine.models.import_vectors(given)

    def import_file(
        self, file: PathLike, model: str | None = None, *, progress: Reporter | None = None
    ) -> ImportResult:
        """The same for an .npz file. `model` defaults to the one that the file names."""
        path = Path(expanded(file))
        given = read_file(path)
        named = replace(given, model=model or given.model or path.stem)
        return self._engine.models.import_vectors(named, progress or silent)

    def export_file(
        self, file: PathLike, model: str | None = None, *, progress: Reporter | None = None
    ) -> int:
        """Write a model's ids, names and descriptors to an .npz file, and return their number."""
        return self._engine.models.export(Path(expanded(file)), model, progress or silent)
