"""Where a collection is: a directory, or a PostgreSQL database."""

import re
from pathlib import Path

from ticnn.types.errors import InvalidInput

_HOST = r"(?:\[[^]@]*\]|[^:/?@,]*)(?::\d*)?"
# Stricter than libpq, which takes the rest of a password with a bare @ or / for the host or the
# port, and then repeats that in its errors.
_URL = re.compile(
    r"(?P<scheme>postgres(?:ql)?://)(?:(?P<user>[^:/?@]*)(?::[^/?@]*)?@)?"
    rf"(?P<place>{_HOST}(?:,{_HOST})*(?:/[^?@]*)?)(?:\?[^@]*)?"
)
NAMED_FOLDER = "collections"
URL_FORM = (
    "Write it as postgresql://USER:PASSWORD@HOST:PORT/DATABASE, and percent-encode "
    "any @, /, ?, & or % in the password."
)


class PostgresUrl:
    """Prints without its password, and without its parameters, which may hold one."""

    def __init__(self, text: str) -> None:
        parts = _URL.fullmatch(text)
        if parts is None:
            raise InvalidInput(f"The collection's URL cannot be read. {URL_FORM}")
        self.with_secrets = text
        user = f"{parts['user']}@" if parts["user"] else ""
        self._shown = f"{parts['scheme']}{user}{parts['place']}"

    def __repr__(self) -> str:
        return self._shown


Place = Path | PostgresUrl


def named_directory(home: Path, name: str) -> Path:
    """The folder of a named collection, inside that of the default one."""
    return home / NAMED_FOLDER / name


def place_of(given: Place | str) -> Place:
    if isinstance(given, PostgresUrl):
        return given
    if isinstance(given, str) and re.match(r"[\w+.-]{2,}://", given):
        return PostgresUrl(given)
    if re.match(r"postgres(ql)?:[/\\]", str(given)):  # a Path drops one of the two slashes
        raise InvalidInput("A PostgreSQL URL was given where only a directory can stand.")
    return Path(given)
