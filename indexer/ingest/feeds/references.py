"""Where the pictures that a feed names are, and what they are called in its source."""

import os
import re
from dataclasses import replace
from pathlib import Path

import httpx

from indexer.ingest.feeds.products import PICTURE
from indexer.records import ItemDraft
from indexer.sources.web import urls
from ticnn.types.errors import Problem, SourceError

MOST_PICTURES = 2_000_000

_SCHEME = re.compile(r"[a-z][a-z\d+.-]+:", re.IGNORECASE)  # one letter is a drive of Windows
_FILE_HOST = re.compile(
    r"(^|\.)(cdn\.shopify\.com|(google|googleapis|amazonaws|dropbox|\w+usercontent)\.com"
    r"|cloudfront\.net|windows\.net|r2\.dev)$"
)


class References:
    """`base` is the feed's URL, or the folder of its file."""

    def __init__(self, source_name: str, base: httpx.URL | Path, shop_url: str | None) -> None:
        self.pictures: dict[bytes, str | None] = {}  # by path: a URL, or None for a local file
        self.refused: list[Problem] = []
        self._source_name = source_name
        self._base = base
        self._shop = urls.parse(f"{shop_url}/") if shop_url else None
        self._names: dict[str, str | None] = {"": None}

    def resolved(self, product: ItemDraft) -> ItemDraft:
        """With images' names for its pictures and those of its variants, and a whole link."""
        own = [str(each.get(PICTURE, "")) for each in product.variants]
        names = map(self._name, [*map(str, product.pictures), *own])
        pictures = [*dict.fromkeys(filter(None, names))]
        variants = [
            {field: value for field, value in each.items() if field != PICTURE}
            | ({PICTURE: self._names[reference]} if self._names[reference] else {})
            for each, reference in zip(product.variants, own, strict=True)
        ]
        return replace(product, url=self._link(product.url), pictures=pictures, variants=variants)

    def _link(self, link: str | None) -> str | None:
        """A page puts it in an `href`, so it must not be a script."""
        base = self._shop or self._feeds_shop()
        if base is None and link and re.match(r"/(?![/\\])", link):
            return link  # which is right on the shop's own pages
        try:
            return link and str(urls.without_login(urls.parse(link, base)))
        except SourceError:
            return None

    def _feeds_shop(self) -> httpx.URL | None:
        """A feed's host is taken for the shop's, unless it serves files for anyone."""
        base = self._base
        return None if isinstance(base, Path) or _FILE_HOST.search(base.host) else base

    def _name(self, reference: str) -> str | None:
        if reference not in self._names:
            try:
                path, url = self._locate(reference)
            except SourceError as error:
                shown = urls.fit_for_a_name(re.sub(r"//[^/]*@|\?.*", "", reference[:200]))
                self.refused.append(Problem(f"{self._source_name}/{shown}", str(error)))
                self._names[reference] = None
            else:
                self.pictures.setdefault(path.encode(), url)
                self._names[reference] = f"{self._source_name}/{path}"
            if len(self._names) > MOST_PICTURES:
                raise SourceError(f"It names more than {MOST_PICTURES:,} pictures.")
        return self._names[reference]

    def _locate(self, reference: str) -> tuple[str, str | None]:
        if not isinstance(self._base, Path):
            url = urls.parse(reference, self._base)
        elif reference.startswith("//"):
            url = urls.parse(f"https:{reference}")
        elif _SCHEME.match(reference):
            url = urls.parse(reference)
        elif path := _inside(self._base, reference):
            return path, None
        elif self._shop and reference.startswith("/"):
            url = urls.parse(reference, self._shop)
        else:
            raise SourceError("It is not a file inside the feed's folder.")
        return urls.picture_path(url), str(url)


def _inside(folder: Path, reference: str) -> str | None:
    """By its spelling alone. Links are checked when the file is read."""
    path = Path(os.path.normpath(folder / reference.replace("\\", "/")))
    if folder not in path.parents or not reference.replace("\N{NO-BREAK SPACE}", " ").isprintable():
        return None
    inside = path.relative_to(folder).as_posix()
    return inside if len(inside) <= urls.LONGEST_NAME else None
