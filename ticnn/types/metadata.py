"""What a name and metadata may hold."""

import json
import math
import re
import unicodedata
from collections.abc import Container, Mapping
from itertools import chain, count

from ticnn.types.errors import InvalidInput, TooLarge

Scalar = str | int | float | bool | None
Metadata = dict[str, Scalar | list[Scalar]]

MAX_METADATA_BYTES = 64 * 1024
MAX_NAME_LENGTH = 1024

_PLAIN_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
_GROUPED_NUMBER = re.compile(
    r"([+-]?[1-9]\d{0,2}(?:([,.' ])\d{3})(?:\2\d{3})*)(?:(?!\2)[.,](\d+))?", re.ASCII
)
_DECIMAL_COMMA = re.compile(r"[+-]?\d+,\d+", re.ASCII)
_AMBIGUOUS_NUMBER = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}", re.ASCII)
_CODES = (
    "AED ARS AUD BDT BGN BRL CAD CHF CLP CNY COP CZK DKK EGP EUR GBP HKD HUF IDR ILS INR ISK JPY "
    "KES KRW MAD MXN MYR NGN NOK NZD PEN PHP PKR PLN QAR RMB RON RSD RUB SAR SEK SGD THB TRY TWD "
    "UAH USD VND ZAR"
)
_CURRENCY = "|".join(
    [r"[A-Z]{0,3}[$¢£¥฿\u20a0-\u20c0]", r"(?:kr|Fr|Rs)\.?", "zł|Kč|Ft|lei|円|元", *_CODES.split()]
)
_PRICE = re.compile(
    rf"(?P<sign>[+-]?)(?P<before>{_CURRENCY})? ?(?P<amount>[+-]?[.,]?[0-9](?:[0-9.,' ]*[0-9])?)"
    rf"(?:[.,]-+)? ?(?P<after>{_CURRENCY})?"
)


def check_name(name: str) -> str:
    if not name.strip() or len(name) > MAX_NAME_LENGTH:
        raise InvalidInput(f"A name needs 1 to {MAX_NAME_LENGTH} characters, not only spaces.")
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in name):
        raise InvalidInput(f"The name {name!r} holds a control character. Choose another.")
    return name


def free_name(name: str, taken: Container[str]) -> str:
    """`name`, or if that is taken, name-2, name-3 and so on."""
    numbered = (f"{name}-{number}" for number in count(2))
    return next(free for free in chain([name], numbered) if free not in taken)


def check_metadata(metadata: object, max_bytes: float = MAX_METADATA_BYTES) -> Metadata:
    if not isinstance(metadata, Mapping):
        raise InvalidInput('Metadata must be a JSON object, such as {"sku": "00123"}.')
    for field, value in metadata.items():
        if not isinstance(field, str) or not field:
            raise InvalidInput("Every metadata field needs a name.")
        if not all(isinstance(member, Scalar) for member in members(value)):
            raise InvalidInput(
                f"Metadata must be flat, but {field!r} is nested. "
                "Use text, a number, true, false, null or a list of those."
            )
    try:
        size = len(json.dumps(dict(metadata), ensure_ascii=False, allow_nan=False).encode())
    except ValueError as error:
        raise InvalidInput("Metadata must hold finite numbers and valid Unicode text.") from error
    if size > max_bytes:
        raise TooLarge(
            f"The metadata has {size:,} bytes; the limit is {max_bytes:,}. "
            "Shorten it or raise TICNN_MAX_METADATA_BYTES."
        )
    return dict(metadata)


def members(value: Scalar | list[Scalar]) -> list[Scalar]:
    return value if isinstance(value, list) else [value]


def with_facts(metadata: Metadata, facts: Metadata) -> Metadata:
    """All that a filter can name: the metadata, and what the file says as file.taken and so on."""
    return {f"file.{name}": value for name, value in facts.items()} | metadata


def composed(text: str) -> str:
    """macOS stores accents apart from their letters. This is the form that others use."""
    return unicodedata.normalize("NFC", text)


def folded(text: str) -> str:
    """The same for texts that differ only in case and in Unicode form."""
    return composed(unicodedata.normalize("NFD", text).casefold())


def as_text(value: Scalar) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def is_ambiguous_number(text: str) -> bool:
    """1,234 is a thousand and more in some countries, and little over one in others."""
    return bool(_AMBIGUOUS_NUMBER.fullmatch(text.strip()))


def split_currency(text: str) -> tuple[str, str]:
    """A price's amount and its currency. Any other text comes with no currency."""
    text = unicodedata.normalize("NFKC", text).strip()
    found = _PRICE.fullmatch(text)
    if found is None or bool(found["before"]) == bool(found["after"]):
        return text, ""
    return found["sign"] + found["amount"], found["before"] or found["after"]


def as_number(value: Scalar) -> float | None:
    """The number that a range filter sees: 12.5, 12,5, 1,234.5 and 1.234,5 all have one.

    So has a price, such as $9.50 or 1.40 EUR.
    """
    text = split_currency(as_text(value))[0]
    if is_ambiguous_number(text):
        return None
    if not _PLAIN_NUMBER.fullmatch(text):
        grouped = _GROUPED_NUMBER.fullmatch(text)
        if grouped:
            text = f"{grouped[1].replace(grouped[2], '')}.{grouped[3] or 0}"
        elif _DECIMAL_COMMA.fullmatch(text):
            text = text.replace(",", ".")
        else:
            return None
    number = float(text)
    return number if math.isfinite(number) else None
