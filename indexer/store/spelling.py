"""Warnings about filters that name a field or a value in another spelling than the stored one."""

from difflib import get_close_matches

from indexer.store.backend import Backend
from indexer.store.images import ANY_FIELDS, Images
from indexer.store.lookups import MOST_FIELDS
from ticnn.types.filters import Condition, Filter
from ticnn.types.metadata import composed, folded

CHECKED_VALUES = 8  # of one condition, since each check may read all the values of its field


def spelling_warnings(
    database: Backend, keep: Filter, group_by: str | None, *, found: bool
) -> list[str]:
    """Values are checked only if nothing was `found`."""
    images = Images(database)
    named = [condition.field for condition in keep.conditions] + ([group_by] if group_by else [])
    unknown = [field for field in dict.fromkeys(named) if not images.has_field(field)]
    warnings = [_unknown_field(database, field) for field in unknown]
    for condition in keep.conditions:
        if not found and condition.operator == "=" and condition.field not in unknown:
            warnings += _misspelt_values(database, condition)
    return warnings


def _unknown_field(database: Backend, field: str) -> str:
    with database.read() as db:
        query = "SELECT DISTINCT field FROM fields UNION SELECT DISTINCT field FROM item_fields"
        rows = db.execute(f"{query} LIMIT ?", [MOST_FIELDS])
        known = {folded(name): name for (name,) in rows}
    close = get_close_matches(folded(field), known, n=1, cutoff=0.75)
    remedy = f"Did you mean {known[close[0]]!r}?" if close else "Check its spelling."
    return f"No image has the metadata field {field!r}. {remedy}"


def _misspelt_values(database: Backend, condition: Condition) -> list[str]:
    """Of the values that no image has, but for their case or the spaces around them."""
    exactly = f"SELECT 1 FROM {ANY_FIELDS} WHERE field = ? AND text = ? LIMIT 1"
    loosely = (
        f"SELECT min(text) FROM {ANY_FIELDS} "
        "WHERE field = ? AND lower(trim(text)) = lower(trim(CAST(? AS TEXT)))"
    )
    field = database.key(composed(condition.field))
    warnings = []
    for value in condition.values[:CHECKED_VALUES]:
        keys = [field, database.key(composed(value))]
        with database.read() as db:
            if db.execute(exactly, keys).fetchone():
                continue
            (spelling,) = db.execute(loosely, keys).fetchone()
        if spelling is not None:
            warnings.append(
                f"No image has the value {value!r} in {condition.field!r}. "
                f"Did you mean {spelling!r}?"
            )
    return warnings
