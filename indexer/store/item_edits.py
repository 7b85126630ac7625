"""Changing items. A change takes a sequence number, so every process's cached filters notice it."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count

from indexer.records import ItemDraft, StoredItem
from indexer.store.backend import Backend
from indexer.store.edits import Edits
from indexer.store.images import Images, id_list
from indexer.store.items import COLUMNS, COPY, LISTED, Items
from indexer.store.lookups import index_item_fields
from indexer.store.preferences import FOR_ITEMS, Preferences
from indexer.store.selection import VIEW
from ticnn.types.errors import Conflict, InvalidInput, Problem, TicnnError, TooLarge
from ticnn.types.items import STANDARD_FIELDS
from ticnn.types.metadata import MAX_NAME_LENGTH, as_number, check_metadata, folded, members

MAX_ITEM_BYTES = 4 << 20  # of an item's fields and variants as JSON
OWN = "own"  # stands for the source of an item that belongs to no feed

Picture = int | str  # an image's id, or its name

# A link with another scheme, such as javascript:, must never reach a shopper's page.
_SAFE_LINK = re.compile(r"https?://|[^:]*(?:[/?#]|$)", re.IGNORECASE)
_LINK = """INSERT INTO item_images VALUES (?, ?, ?, ?, coalesce(
    CAST(? AS BIGINT),
    (SELECT id FROM images WHERE name = ?),
    (SELECT max(id) FROM removed WHERE name = ? AND pruned_at IS NULL)))"""
_WITHOUT_ITS_DUPLICATE = f"""made_by = '{COPY}' AND NOT EXISTS (SELECT 1 FROM item_images AS other
    WHERE other.item = item_images.item AND other.image_id = item_images.place)"""


@dataclass
class ItemChanges:
    """Counts of items."""

    added: int = 0
    updated: int = 0
    unchanged: int = 0
    removed: int = 0
    problems: list[Problem] = field(default_factory=list)


class ItemEdits:
    def __init__(self, database: Backend) -> None:
        self._database = database
        self._items = Items(database)
        self._images = Images(database)

    def sync(
        self, source_id: int, drafts: Iterable[ItemDraft], dry_run: bool = False
    ) -> ItemChanges:
        """Make a feed's items equal to `drafts`. An item whose draft is faulty stays as it was."""
        drafts = list(drafts)
        with self._database.read() if dry_run else self._database.write():
            stored = self._items.of_source(source_id)
            listed = {draft.id for draft in drafts}
            gone = [item.number for item in stored if item.given_id not in listed]
            if not dry_run:
                self._drop(gone)
            changes = self._save(source_id, stored, drafts, LISTED, dry_run)
        return replace(changes, removed=len(gone))

    def derive(self, drafts: Iterable[ItemDraft], made_by: str) -> ItemChanges:
        """Add or change items that belong to no feed, and replace that maker's links of theirs."""
        with self._database.write():
            return self._save(None, self._items.of_source(None), drafts, made_by)

    def unlink(self, numbers: Iterable[int], made_by: str) -> int:
        """Remove one maker's links of some items. Those left without any go, and are counted."""
        numbers = list(numbers)
        with self._database.write():
            self._relink(dict.fromkeys(numbers, ()), made_by)
            return self._drop_bare(numbers)

    def put(self, draft: ItemDraft) -> StoredItem:
        """Make or replace an item that belongs to no feed."""
        draft = checked(draft)
        with self._database.write():
            self._require_images(draft.pictures, but=self.listed(draft.id))
            stored = [self._editable(draft.id)] if self._items.find(draft.id) else []
            stored = [replace(item, given_id=draft.id) for item in stored]
            self._save(None, stored, [draft], LISTED)
            return self._items.get(draft.id)

    def set_pictures(self, item_id: str, pictures: Sequence[Picture]) -> None:
        with self._database.write():
            self._require_images(pictures, but=self.listed(item_id))
            self._relink({self._editable(item_id).number: pictures}, LISTED)

    def rename(self, item_id: str, new_id: str) -> None:
        """A title that was only the id follows it."""
        _check_id(new_id)
        with self._database.write():
            item = self._editable(item_id)
            if new_id != item_id and self._items.find(new_id):
                raise Conflict(f"There is an item {new_id!r} already. Choose another id.")
            title = new_id if item.title == item_id else item.title
            self._write([replace(item, id=new_id, given_id=new_id, title=title)])

    def remove(self, item_id: str) -> None:
        """Its own pictures stay in the collection, and its views are erased."""
        with self._database.write():
            self._drop([self._editable(item_id).number])

    def forget_source(self, source_id: int) -> None:
        """For a source whose images have been pruned: drop its items, and any made from them."""
        pruned = "SELECT id FROM removed WHERE source_id = ?"
        derived = f"FROM item_images WHERE image_id IN ({pruned}) AND made_by != ?"
        values = [source_id, LISTED]
        with self._database.write() as db:
            self._drop([item.number for item in self._items.of_source(source_id)])
            numbers = [row[0] for row in db.execute(f"SELECT DISTINCT item {derived}", values)]
            db.execute(f"DELETE {derived}", values)
            db.execute(f"DELETE FROM item_images WHERE {_WITHOUT_ITS_DUPLICATE}")
            self._drop_bare(numbers)

    def stand_in(self, keeper_id: int, duplicate_id: int) -> None:
        """The items of a duplicate that is being removed get its keeper as a picture."""
        with self._database.write() as db:
            linked = db.execute(
                "INSERT INTO item_images SELECT DISTINCT item, CAST(? AS TEXT), image_id, "
                "CAST(NULL AS TEXT), CAST(? AS BIGINT) "
                "FROM item_images WHERE image_id = ? AND made_by != ? "
                "ON CONFLICT (item, made_by, place) DO UPDATE SET image_id = excluded.image_id",
                [COPY, keeper_id, duplicate_id, VIEW],
            )
            if linked.rowcount:
                self._log()

    def add_view(self, item_id: str, image_id: int) -> None:
        """Link an upload as a shopper's photo of an item."""
        with self._database.write():
            number = self._items.get(item_id).number
            if self._images.get(image_id).origin is not None:
                raise InvalidInput(f"Image {image_id} is no upload, so it cannot be a view.")
            views = self.linked([number], VIEW)[number]
            if image_id not in views:
                self._relink({number: [*views, image_id]}, VIEW)

    def remove_view(self, item_id: str, image_id: int) -> None:
        """The upload is erased, unless another item has it too."""
        with self._database.write():
            number = self._items.get(item_id).number
            views = self.linked([number], VIEW)[number]
            if image_id in views:
                self._relink({number: [each for each in views if each != image_id]}, VIEW)
                self._erase_unless_linked([image_id])

    def listed(self, item_id: str) -> list[Picture]:
        """The pictures that an item was given, removed ones included. A new item has none."""
        item = self._items.find(item_id)
        return self.linked([item.number], LISTED)[item.number] if item else []

    def linked(self, numbers: Iterable[int] | None, made_by: str) -> dict[int, list[Picture]]:
        """By item, one maker's pictures as they were given. Any other item gives an empty list."""
        query = "SELECT item, image_name, image_id FROM item_images WHERE made_by = ?"
        values = [made_by]
        if numbers is not None:
            clause, value = self._database.among("item", id_list(numbers))
            query += f" AND {clause}"
            values.append(value)
        pictures: dict[int, list[Picture]] = defaultdict(list)
        with self._database.read() as db:
            for number, name, image_id in db.execute(f"{query} ORDER BY item, place", values):
                pictures[number].append(image_id if name is None else name)
        return pictures

    def _save(
        self,
        source_id: int | None,
        stored: list[StoredItem],
        drafts: Iterable[ItemDraft],
        made_by: str,
        dry_run: bool = False,
    ) -> ItemChanges:
        changes = ItemChanges()
        earlier = {item.given_id: item for item in stored}
        links = self.linked([item.number for item in stored], made_by)
        good = _good_ones(drafts, changes.problems)
        ids = self._ids(source_id, good, earlier, changes.problems)
        new_numbers = count(self._last_number() + 1)
        changed = []
        relinked = {}
        for draft in good:
            old = earlier.get(draft.id)
            number = old.number if old else next(new_numbers)
            facts = {name: value for name, value in vars(draft).items() if name != "pictures"}
            facts |= {"id": ids[draft.id], "given_id": draft.id, "source_id": source_id}
            item = StoredItem(number=number, **facts)
            is_same = old is not None and _row(old) == _row(item)
            if not is_same:
                changed.append(item)
            if links[number] != draft.pictures:
                relinked[number] = draft.pictures
            if old is None:
                changes.added += 1
            elif is_same and number not in relinked:
                changes.unchanged += 1
            else:
                changes.updated += 1
        if not dry_run:
            self._write(changed)
            self._relink(relinked, made_by)
        return changes

    def _ids(
        self,
        source_id: int | None,
        drafts: list[ItemDraft],
        earlier: Mapping[str, StoredItem],
        problems: list[Problem],
    ) -> dict[str, str]:
        """Each draft's id in the collection: its own, or while that is taken, SOURCE/id."""
        ids = {given: item.id for given, item in earlier.items()}
        unsettled = [draft.id for draft in drafts if ids.get(draft.id) != draft.id]
        if not unsettled:
            return ids
        with self._database.read() as db:
            taken = {item_id for (item_id,) in db.execute("SELECT id FROM items")}
            named = db.execute("SELECT name FROM sources WHERE id = ?", [source_id]).fetchone()
        source = named[0] if named else OWN
        free = {given: given for given in unsettled if given not in taken}
        ids |= free
        taken.update(free)
        clashing = [given for given in unsettled if given not in ids]
        for given in clashing:
            qualified = f"{source}/{given}"
            while qualified in taken:
                qualified = f"{source}/{qualified}"
            ids[given] = qualified
            taken.add(qualified)
        if clashing:
            first = clashing[0]
            reason = (
                f"Other items already have {len(clashing):,} of these ids, so the new ones "
                f"take the source's name too: {first!r} is {ids[first]!r}."
            )
            problems.append(Problem(source, reason))
        return ids

    def _last_number(self) -> int:
        with self._database.read() as db:
            return int(db.execute("SELECT coalesce(max(item), 0) FROM items").fetchone()[0])

    def _write(self, items: list[StoredItem]) -> None:
        if not items:
            return
        columns = [*COLUMNS.split(", "), "folded"]
        marks = ", ".join("?" * len(columns))
        updates = ", ".join(f"{column} = excluded.{column}" for column in columns[1:])
        query = f"INSERT INTO items ({', '.join(columns)}) VALUES ({marks})"
        with self._database.write() as db:
            db.executemany(f"{query} ON CONFLICT (item) DO UPDATE SET {updates}", map(_row, items))
            index_item_fields(self._database, items)
            self._log()

    def _relink(self, by_item: Mapping[int, Sequence[Picture]], made_by: str) -> None:
        if not by_item:
            return
        rows = []
        for number, pictures in by_item.items():
            for place, picture in enumerate(pictures):
                name = picture if isinstance(picture, str) else None
                rows.append((number, made_by, place, name, None if name else picture, name, name))
        clause, value = self._database.among("item", id_list(by_item))
        with self._database.write() as db:
            db.execute(f"DELETE FROM item_images WHERE {clause} AND made_by = ?", [value, made_by])
            db.executemany(_LINK, rows)
            db.execute(
                f"DELETE FROM item_images WHERE {clause} AND {_WITHOUT_ITS_DUPLICATE}", [value]
            )
            self._log()

    def _drop(self, numbers: list[int]) -> None:
        if not numbers:
            return
        clause, value = self._database.among("item", id_list(numbers))
        with self._database.write() as db:
            views = [int(view) for each in self.linked(numbers, VIEW).values() for view in each]
            db.execute(f"DELETE FROM items WHERE {clause}", [value])
            Preferences(self._database).set(FOR_ITEMS, True)
            self._erase_unless_linked(views)
            self._log()

    def _drop_bare(self, numbers: list[int]) -> int:
        clause, value = self._database.among("item", id_list(numbers))
        with self._database.write() as db:
            query = f"SELECT item FROM item_images WHERE {clause} AND made_by != ?"
            bare = {*numbers} - {number for (number,) in db.execute(query, [value, VIEW])}
            self._drop(list(bare))
        return len(bare)

    def _erase_unless_linked(self, image_ids: list[int]) -> None:
        unused = {*image_ids} - {*self._items.links(image_ids)}
        clause, value = self._database.among("id", id_list(unused))
        with self._database.write() as db:
            Edits(self._database).delete(unused)
            db.execute(f"DELETE FROM removed WHERE {clause}", [value])

    def _editable(self, item_id: str) -> StoredItem:
        item = self._items.get(item_id)
        if item.source_id is not None:
            raise Conflict(
                f"The item {item_id!r} comes from a feed, whose next sync would undo this. "
                "Change it in the feed."
            )
        return item

    def _require_images(self, pictures: Sequence[Picture], but: Sequence[Picture]) -> None:
        """Those in `but` are linked already, and may have been removed since."""
        for picture in pictures:
            if not isinstance(picture, str) and picture not in but:
                self._images.get(picture)
                if any(self._items.links([picture]).get(picture, {}).values()):
                    raise InvalidInput(
                        f"Image {picture} is a shopper's photo, so it cannot be an item's picture."
                    )

    def _log(self) -> None:
        """No image has the id 0, and the indexes pass over an edit."""
        with self._database.write() as db:
            db.execute("INSERT INTO changes (image_id, kind) VALUES (0, 'edited')")


def checked(draft: ItemDraft) -> ItemDraft:
    """With what follows from its variants filled in. It raises if the draft cannot be stored."""
    _check_id(draft.id)
    fields = check_metadata(draft.fields, math.inf)
    variants = [check_metadata(variant, math.inf) for variant in draft.variants]
    texts = {"title": draft.title, "url": draft.url, "currency": draft.currency}
    for name, text in texts.items():
        if not isinstance(text, str | None):
            raise InvalidInput(f"An item's {name} must be text, not {text!r}.")
    names = [picture for picture in draft.pictures if isinstance(picture, str)]
    if not all(names):
        raise InvalidInput("A picture's name cannot be empty.")
    check_metadata({**texts, "pictures": list(names)}, math.inf)
    size = len(json.dumps([texts, fields, variants], ensure_ascii=False).encode())
    if size > MAX_ITEM_BYTES:
        raise TooLarge(f"The item has {size:,} bytes of fields; the limit is {MAX_ITEM_BYTES:,}.")

    prices = [as_number(each) for variant in variants for each in members(variant.get("price"))]
    price = min((each for each in prices if each is not None), default=None)
    if draft.price is not None:
        price = as_number(draft.price)
        if price is None:
            raise InvalidInput(f"An item's price must be a number, not {draft.price!r}.")
    stocks = [each["in_stock"] for each in variants if isinstance(each.get("in_stock"), bool)]
    in_stock = any(stocks) if stocks else None
    url = (draft.url or "").strip()
    return replace(
        draft,
        title=draft.title or draft.id,
        url=url if url and _SAFE_LINK.match(url) else None,
        price=price,
        currency=draft.currency or None,
        in_stock=in_stock if draft.in_stock is None else bool(draft.in_stock),
        published=bool(draft.published),
        fields={name: value for name, value in fields.items() if name not in STANDARD_FIELDS},
        variants=variants,
        pictures=list(dict.fromkeys(draft.pictures)),
    )


def _good_ones(drafts: Iterable[ItemDraft], problems: list[Problem]) -> list[ItemDraft]:
    good: dict[str, ItemDraft] = {}
    for draft in drafts:
        try:
            if draft.id in good:
                raise InvalidInput("Another item has this id, and was used.")
            good[draft.id] = checked(draft)
        except TicnnError as error:
            name = draft.id[:MAX_NAME_LENGTH].encode(errors="backslashreplace").decode()
            problems.append(Problem(name, str(error)))
    return list(good.values())


def _check_id(item_id: str) -> None:
    if not item_id.strip() or len(item_id) > MAX_NAME_LENGTH:
        raise InvalidInput(
            f"An item's id needs 1 to {MAX_NAME_LENGTH} characters, not only spaces."
        )
    check_metadata({"id": item_id})


def _row(item: StoredItem) -> tuple[object, ...]:
    """The values of `COLUMNS`, and the text that a search by title looks in."""
    return (
        item.number,
        item.id,
        item.source_id,
        item.given_id,
        item.title,
        item.url,
        item.price,
        item.currency,
        None if item.in_stock is None else int(item.in_stock),
        int(item.published),
        json.dumps(item.fields, ensure_ascii=False),
        json.dumps(item.variants, ensure_ascii=False),
        folded(f"{item.title}\n{item.id}").replace("\0", " "),  # SQLite's LIKE stops at a NUL
    )
