"""Matching one source or collection against another."""

from functools import partial
from typing import Any

from ticnn.arguments import ImageOrId, id_of
from ticnn.client.groups import Comparisons
from ticnn.connection import parsed
from ticnn.jobs import Job
from ticnn.types.images import Image
from ticnn.types.matches import Decision, PictureMatch
from ticnn.types.progress import Reporter, silent


class Matches(Comparisons):
    def match(
        self, source: str, against: str | None = None, *, progress: Reporter | None = None
    ) -> list[PictureMatch]:
        """Say of each picture of `source` whether `against` holds it. No original is read.

        Each is a source's name or a named collection. Without `against`, it is the rest of this
        collection. A later call does only what is left or has changed.
        """
        found = self._completed("matches", progress or silent, source=source, against=against)
        return list(map(self._picture_match, found))

    def start_matching(self, source: str, against: str | None = None) -> Job:
        """Have the server do the work of `match` in the background."""
        return self._started("matches", json={"source": source, "against": against})

    def decide_match(
        self,
        image: ImageOrId,
        decision: Decision | None,
        source: str,
        against: str | None = None,
        *,
        match: ImageOrId | None = None,
    ) -> PictureMatch:
        """Mark a picture's match as `confirmed` or `rejected`, or with None take that back.

        `match` is the image of `against` that is meant, if not the one that `match` gives.
        """
        body = {
            "source": source,
            "against": against,
            "image": id_of(image),
            "decision": decision,
            "match": None if match is None else id_of(match),
        }
        return self._picture_match(self._ask("POST", "/v1/matches/decide", json=body))

    def _picture_match(self, answer: dict[str, Any]) -> PictureMatch:
        """Its images may be of other collections, so each thumbnail comes by its own route."""
        match = parsed(PictureMatch, answer)
        for image in filter(None, [match.image, match.match_image]):
            image._shown_by(partial(self._thumbnail_of, image))
        return match

    def _thumbnail_of(self, image: Image, _: int) -> bytes:
        return self._connection.send("GET", image.thumbnail_url).content
