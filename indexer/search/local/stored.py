"""A stored image's local features, as the bytes that the store keeps."""

from indexer.search.features import DECODE_SIDE, extract
from model.imaging import Decoder


def stored_features(decoder: Decoder, data: bytes) -> bytes:
    """From a picture file. Raises what the decoder raises."""
    return extract(decoder.decode(data, DECODE_SIDE)).to_bytes()


def from_format_1(row: bytes) -> bytes:
    """From a row of the table `local_features`, for an image whose original is out of reach."""
    return row
