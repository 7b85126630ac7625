"""Tokens that stand for an image in an address, and that only its collection can make."""

import hmac
import re

from indexer.records import Image
from indexer.store.store import Store

SECRET = "picture_secret"  # the preference, which the schema fills with random bytes
_TOKEN = re.compile(r"([0-9]{1,18})-[0-9a-f]{32}")


def token_of(store: Store, image: Image) -> str:
    """It covers the content too, so a picture that is replaced gets a new address."""
    secret = store.preferences.get(SECRET, None).encode()
    signature = hmac.digest(secret, f"{image.id} {image.sha256}".encode(), "sha256")
    return f"{image.id}-{signature[:16].hex()}"


def image_of(store: Store, token: str) -> Image | None:
    parts = _TOKEN.fullmatch(token)
    for image in store.images.many([int(parts[1])] if parts else []).values():
        if hmac.compare_digest(token, token_of(store, image)):
            return image
    return None
