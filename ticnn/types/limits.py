"""How large an input may be."""

from dataclasses import dataclass

from ticnn.types.errors import InvalidInput, TooLarge
from ticnn.types.metadata import MAX_METADATA_BYTES

MAX_PIXELS = 300_000_000
DECODE_MEMORY = 2 << 30


@dataclass(frozen=True)
class Limits:
    max_pixels: int = MAX_PIXELS
    max_file_bytes: int = 900 << 20  # SQLite holds at most a billion bytes in one value
    max_metadata_bytes: int = MAX_METADATA_BYTES
    max_k: int = 1000
    decode_memory: int = DECODE_MEMORY

    def check_file_size(self, size: int) -> None:
        if size > self.max_file_bytes:
            raise TooLarge(
                f"The file has {size:,} bytes; the limit is {self.max_file_bytes:,}. "
                "Scale it down or raise TICNN_MAX_FILE_BYTES."
            )

    def check_k(self, k: int) -> None:
        if k > self.max_k:
            raise InvalidInput(
                f"k is {k}; the limit is {self.max_k}. Lower it or raise TICNN_MAX_K."
            )
