"""The HTML that notebooks show. Thumbnails are embedded, so a saved notebook keeps them."""

import base64
from collections.abc import Callable, Sequence
from contextlib import suppress
from html import escape
from typing import Protocol

from ticnn.types.errors import TicnnError

MOST_SHOWN = 60


class HasHtml(Protocol):
    def _repr_html_(self) -> str: ...


def figure(load: Callable[[int], bytes] | None, image_id: int, name: str, caption: str) -> str:
    picture = ""
    if load is not None:
        with suppress(TicnnError):  # the image may have been deleted since
            source = f"data:image/jpeg;base64,{base64.b64encode(load(image_id)).decode()}"
            style = "width:160px;height:120px;margin:0;object-fit:contain"
            picture = f'<img alt="" style="{style}" src="{source}">'
    style = "width:160px;margin:0;font-size:12px;overflow-wrap:anywhere"
    text = f"<figcaption>{escape(name)}<br><b>{escape(caption)}</b></figcaption>"
    return f'<figure style="{style}">{picture}{text}</figure>'


def gallery(items: Sequence[HasHtml], if_empty: str) -> str:
    parts = [item._repr_html_() for item in items[:MOST_SHOWN]] or [escape(if_empty)]
    if len(items) > MOST_SHOWN:
        parts.append(f"<p>and {len(items) - MOST_SHOWN} more</p>")
    return f'<div style="display:flex;flex-wrap:wrap;gap:12px">{"".join(parts)}</div>'


def titled(title: str, html: str) -> str:
    return f"<div><p>{escape(title)}</p>{html}</div>"
