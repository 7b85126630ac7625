"""Tables of format 3 that are still being designed. They move into each `schema.py`."""

from indexer.backends.drafts import feeds, groups, items, keys, page, searches

_DRAFTS = (items, feeds, searches, groups, keys, page)
SQLITE = "".join(f";\n{each.SQLITE.strip()}" for each in _DRAFTS if each.SQLITE.strip())
POSTGRES = "".join(f";\n{each.POSTGRES.strip()}" for each in _DRAFTS if each.POSTGRES.strip())
