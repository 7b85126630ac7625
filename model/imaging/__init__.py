"""Bytes to an upright sRGB picture. This package is the one place that opens an image."""

from model.imaging.decoder import Decoder
from model.imaging.formats import has_media_ending, has_picture_ending
from model.imaging.kinds import HEAD_BYTES, is_read_by_path
from model.imaging.picture import Box, Picture, Pixels

__all__ = [
    "HEAD_BYTES",
    "Box",
    "Decoder",
    "Picture",
    "Pixels",
    "has_media_ending",
    "has_picture_ending",
    "is_read_by_path",
]
