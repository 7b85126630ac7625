"""What callers say of items, turned into plain values."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ticnn.arguments import ImageOrId, Names, id_of, native, native_metadata
from ticnn.types.errors import InvalidInput
from ticnn.types.items import Item
from ticnn.types.metadata import check_metadata


def item_id(item: str | Item) -> str:
    if isinstance(item, Item):
        return item.id
    if not isinstance(item, str) or not item:
        raise InvalidInput(f"An item's id is text, such as 'boot-1' or '123', not {item!r}.")
    check_metadata({"id": item})
    return str(item)


def picture_list(images: Iterable[ImageOrId | str]) -> list[int | str]:
    """Ids and names."""
    if isinstance(images, str) or not isinstance(images, Iterable):
        raise InvalidInput("Give a list of images, or of their ids or names.")
    return [str(image) if isinstance(image, str) else id_of(image) for image in images]


def field_names(fields: Names) -> list[str]:
    names = [fields] if isinstance(fields, str) else list(fields)
    if not all(isinstance(name, str) for name in names):
        raise InvalidInput(f"Give the names of fields, such as ['vendor'], not {fields!r}.")
    return names


def item_values(
    fields: Mapping[str, Any] | None, variants: Sequence[Mapping[str, Any]], **standard: Any
) -> dict[str, Any]:
    values = {name: native(value) for name, value in standard.items()}
    further = {
        "fields": native_metadata(fields or {}),
        "variants": list(map(native_metadata, variants)),
    }
    return native_metadata(values) | further
