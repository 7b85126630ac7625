"""Items without a feed: from the names of folders, or from a table with a key column."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import PureWindowsPath

from indexer.catalogue.items_from_cells import draft_of
from indexer.catalogue.tables import Row
from indexer.records import ItemDraft, SourceRecord
from indexer.store.item_edits import ItemChanges
from indexer.store.items import FOLDER, TABLE, Wanted
from indexer.store.preferences import BY_FOLDER
from indexer.store.store import Store
from indexer.store.table_fields import Cells
from ticnn.types.job_result import JobResult
from ticnn.types.metadata import composed


def update_folder_items(
    store: Store, source_ids: Iterable[int], item_by: str | None, result: JobResult
) -> ItemChanges:
    """After a scan of some sources. `item_by` is "folder" or "none", and is remembered for them."""
    scanned = set(source_ids)
    if item_by != "folder" and scanned.isdisjoint(store.preferences.get(BY_FOLDER, [])):
        return ItemChanges()
    with store.transaction():
        earlier = set(store.preferences.get(BY_FOLDER, []))
        chosen = {"folder": earlier | scanned, "none": earlier - scanned, None: earlier}[item_by]
        if chosen != earlier:
            store.preferences.set(BY_FOLDER, sorted(chosen))
        folders: dict[str, list[int]] = defaultdict(list)
        for source in store.sources.all().values():
            # A feed's pictures have items already.
            if source.id in chosen and not store.items.count(Wanted(source_id=source.id)):
                by_folder, loose = _folders(store, source)
                for folder, ids in by_folder.items():
                    folders[folder] += ids
                if loose and item_by and source.id in scanned:
                    reason = f"{loose:,} pictures lie beside its folders, and belong to no item."
                    result.warn(source.name, reason)

        stored = {item.given_id: item for item in store.items.of_source(None)}
        drafts = [
            stored[folder].as_draft(ids) if folder in stored else ItemDraft(folder, pictures=ids)
            for folder, ids in folders.items()
        ]
        changes = store.item_edits.derive(drafts, FOLDER)
        linked = store.item_edits.linked(None, FOLDER)
        gone = [item.number for folder, item in stored.items() if folder not in folders]
        changes.removed = store.item_edits.unlink(linked.keys() & gone, FOLDER)
    return _reported(changes, result)


def items_from_rows(
    store: Store, table: str, matched: list[tuple[int, Row]], result: JobResult, *, replace: bool
) -> ItemChanges:
    """After a table has set its images' metadata. With `replace`, the items that left it go."""
    if not matched:
        return ItemChanges()
    rows: dict[str, dict[int, Row]] = defaultdict(dict)
    pictures: dict[str, dict[int, None]] = defaultdict(dict)
    for image_id, row in matched:
        rows[row.name][row.line] = row
        pictures[row.name][image_id] = None
    made_by = TABLE + table
    with store.transaction():
        stored = {item.given_id: item.number for item in store.items.of_source(None)}
        linked = store.item_edits.linked(None, made_by)
        present = {image_id for image_id, _ in store.images.names()}
        # Another table may have given the same pictures further columns.
        tables = store.table_fields.fetch(next(iter(ids)) for ids in pictures.values())
        drafts = []
        for key, ids in pictures.items():
            others = _merged(tables[next(iter(ids))], but=table if replace else None)
            removed = [each for each in linked.get(stored.get(key, 0), []) if each not in present]
            cells = [others | row.cells for row in rows[key].values()]
            drafts.append(draft_of(key, cells, [*ids, *removed]))
        changes = store.item_edits.derive(drafts, made_by)
        claimed = {image_id for image_id, _ in matched}
        gone = [
            number
            for key, number in stored.items()
            if key not in rows and number in linked and (replace or claimed >= {*linked[number]})
        ]
        changes.removed = store.item_edits.unlink(gone, made_by)
    return _reported(changes, result)


def _folders(store: Store, source: SourceRecord) -> tuple[dict[str, list[int]], int]:
    """The images by their folders' names, and how many lie beside the folders.

    A source without any folder inside is itself one item's folder.
    """
    by_folder: dict[str, list[int]] = defaultdict(list)
    loose = []
    for image_id, name in store.images.holding_names(source.id):
        *folders, _ = name.removeprefix(f"{source.name}/").split("/")
        if folders:
            by_folder[composed(folders[-1])].append(image_id)
        else:
            loose.append(image_id)
    if loose and not by_folder:
        return {composed(source.name): loose}, 0
    return by_folder, len(loose)


def _merged(by_table: Mapping[str, Cells], but: str | None) -> Cells:
    """The cells of all the tables, which are named by their paths, but for one file name."""
    kept = (cells for path, cells in by_table.items() if PureWindowsPath(path).name != but)
    return {column: cell for cells in kept for column, cell in cells.items()}


def _reported(changes: ItemChanges, result: JobResult) -> ItemChanges:
    for problem in changes.problems:
        result.warn(problem.name, problem.reason)
    return changes
