"""A video as its first frame, the first of each shot, and one every few seconds in between."""

import math
import os
import struct
from dataclasses import replace
from typing import BinaryIO

import av
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from model.imaging import hdr, kinds, stills
from model.imaging.facts import video as video_facts
from model.imaging.picture import Picture
from model.imaging.request import Request
from model.imaging.video_frames import Frames
from ticnn.types.errors import TooLarge

MAX_SECONDS = 4 * 3600
LONGEST_GAP = 3000  # milliseconds, as are all times here
SHORTEST_GAP = 200  # so that flashes do not give a part for each frame
PARTS_AN_ANSWER = 4
TAGS_AT_END = 1 << 16  # bytes

# A cut changes a frame's tiny copy by this many levels, and this much more than its motion does.
CUT_LEVELS = 10
CUT_OVER_MOTION = 2.5
# Cartoons and converted films show each frame several times. A frame that changes by less than
# this many levels is such a repeat, unless the picture has stood still for this long.
REPEAT_LEVELS = 1.5
LONGEST_REPEAT = 300

UNSPECIFIED = 2  # FFmpeg's value for colours that the file does not describe
# EXIF's orientation, by whether the display matrix swaps the axes, negates x, and negates y.
_ORIENTATIONS = {
    (False, False, False): 1,
    (False, True, False): 2,
    (False, True, True): 3,
    (False, False, True): 4,
    (True, False, False): 5,
    (True, True, False): 6,
    (True, True, True): 7,
    (True, False, True): 8,
}


class Reader:
    def __init__(self, stream: BinaryIO) -> None:
        container = kinds.video_container(stream.read(kinds.HEAD_BYTES))
        assert container is not None
        container_format, self._media_type = container
        stream.seek(max(0, stream.seek(0, os.SEEK_END) - TAGS_AT_END))
        self._file_end = stream.read()
        self._frames = Frames(stream, container_format)
        _check_length(self._frames.length)

    def picture(self, request: Request) -> Picture:
        frames = self._frames
        request.check_size(frames.stream.width, frames.stream.height)
        frame = frames.go_to(_time_of(request.part))
        width = max(1, round(frame.width * (frames.stream.sample_aspect_ratio or 1)))
        request.check_size(width, frame.height)
        scale = request.scale(width, frame.height)
        image = _as_image(frame, math.ceil(width * scale), math.ceil(frame.height * scale))
        size = (width, frame.height)
        picture = stills.finish(image, size, request, self._media_type, _orientation(frame))
        facts = video_facts.read(frames.tags, frames.first_packet, self._file_end)
        return replace(picture, facts=facts, has_parts=True)

    def parts_after(self, part: str) -> list[str]:
        frames = self._frames
        previous = _tiny(frames.go_to(_time_of(part)))
        kept_at = frames.time
        moved_at = frames.time
        motion = math.inf if part else 0.0  # the motion before a part is not known
        cut_is_due = False
        parts: list[str] = []
        while len(parts) < PARTS_AN_ANSWER and frames.advance():
            _check_length(frames.time)
            current = _tiny(frames.frame)
            change = float(np.abs(current - previous).mean())
            cut_is_due |= change > max(CUT_LEVELS, CUT_OVER_MOTION * motion)
            previous = current
            if change >= REPEAT_LEVELS or frames.time - moved_at >= LONGEST_REPEAT:
                motion = change
                moved_at = frames.time
            if frames.time - kept_at >= (SHORTEST_GAP if cut_is_due else LONGEST_GAP):
                parts.append(f"t={frames.time / 1000:.3f}".rstrip("0").rstrip("."))
                kept_at = frames.time
                cut_is_due = False
        if not parts:
            frames.check_ending()
        return parts


def _as_image(frame: av.VideoFrame, width: int, height: int) -> Image.Image:
    signal = hdr.signal(frame.color_primaries, frame.color_trc)
    matrix = None
    if frame.colorspace == UNSPECIFIED:  # then it is what players assume
        is_hd = frame.width >= 1280 or frame.height > 576
        matrix = "BT2020" if hdr.is_hdr(signal) else "ITU709" if is_hd else None
    rgb = frame.reformat(width, height, "rgb24", src_colorspace=matrix, interpolation="AREA")
    image = Image.fromarray(rgb.to_ndarray())
    image.info["nclx_profile"] = signal
    return image


def _orientation(frame: av.VideoFrame) -> int:
    """The display matrix takes (x, y) to (ax + cy, bx + dy)."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return 1
    a, b, _, c, d = struct.unpack_from("5i", bytes(matrix))
    swaps_axes = abs(b) > abs(a)
    x, y = (c, b) if swaps_axes else (a, d)
    return _ORIENTATIONS[swaps_axes, x < 0, y < 0]


def _time_of(part: str) -> int:
    return round(1000 * float(part.removeprefix("t="))) if part else 0


def _tiny(frame: av.VideoFrame) -> NDArray[np.int16]:
    small = frame.reformat(32, 18, "rgb24", interpolation="AREA")
    return small.to_ndarray().astype(np.int16)


def _check_length(time: int) -> None:
    if time > 1000 * MAX_SECONDS:
        raise TooLarge(f"The video is over the limit of {MAX_SECONDS // 3600} hours. Cut it up.")
