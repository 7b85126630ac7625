"""What each image shows, as a short key. Identical files share one, in any collection."""

from typing import NamedTuple

from indexer.store.backend import Backend

HASH_DIGITS = 20


class Listed(NamedTuple):
    id: int
    content: str  # the start of its file's hash, and its page or frame
    source_id: int | None


def list_contents(database: Backend) -> list[Listed]:
    """The images that are not missing, in the order of their ids."""
    query = f"""SELECT id, substr(sha256, 1, {HASH_DIGITS}) || part, source_id FROM images
        WHERE missing = 0 ORDER BY id"""
    with database.read() as db:
        return [Listed(*row) for row in db.execute(query)]
