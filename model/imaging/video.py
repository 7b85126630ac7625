"""A video as its first frame, the first of each shot, and one every few seconds in between."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from typing import BinaryIO

import av
import numpy as np
from numpy.typing import NDArray

from model.imaging import hdr, kinds, stills
from model.imaging.facts.values import Facts, cleaned
from model.imaging.picture import Picture
from model.imaging.request import Request
from ticnn.types.errors import BadImage, TooLarge
from ticnn.types.limits import MAX_PIXELS

MAX_SECONDS = 4 * 3600
LONGEST_GAP = 3000  # milliseconds, as are all times here
SHORTEST_GAP = 200  # so that flashes do not give a part for each frame
NEAR = 5000  # a frame this far ahead is reached sooner by decoding on than by a seek
PARTS_AN_ANSWER = 4
# A cut changes a frame's tiny copy by this many levels, and this much more than its motion does.
CUT_LEVELS = 10
CUT_OVER_MOTION = 2.5
_ORIENTATIONS = {0: 1, 90: 8, 180: 3, 270: 6}  # by degrees counter-clockwise
_POSITION = re.compile(r"([+-][\d.]+)([+-][\d.]+)")  # ISO 6709


class Reader:
    def __init__(self, stream: BinaryIO) -> None:
        self._file = stream
        container = kinds.video_container(stream.read(kinds.HEAD_BYTES))
        assert container is not None
        self._format, self._media_type = container
        self._open()
        if (self._container.duration or 0) > MAX_SECONDS * av.time_base:
            raise _too_long()

    def picture(self, request: Request) -> Picture:
        request.check_size(self._stream.width, self._stream.height)
        frame = self._frame_at(_time_of(request.part))
        width = max(1, round(frame.width * (self._stream.sample_aspect_ratio or 1)))
        request.check_size(width, frame.height)
        scale = request.scale(width, frame.height)
        size = {"width": math.ceil(width * scale), "height": math.ceil(frame.height * scale)}
        image = frame.to_image(**size, interpolation="AREA")  # type: ignore[no-untyped-call]
        image.info["nclx_profile"] = hdr.signal(frame.color_primaries, frame.color_trc)
        orientation = _ORIENTATIONS.get(frame.rotation % 360, 1)
        full_size = (width, frame.height)
        picture = stills.finish(image, full_size, request, self._media_type, orientation)
        return replace(picture, facts=self._facts(), has_parts=True)

    def parts_after(self, part: str) -> list[str]:
        previous = _tiny(self._frame_at(_time_of(part)))
        kept = self._time
        motion = math.inf if part else 0.0  # the frames after a cut are not compared across it
        cut_is_due = False
        parts: list[str] = []
        while len(parts) < PARTS_AN_ANSWER and self._advance():
            if self._time > 1000 * MAX_SECONDS:
                raise _too_long()
            assert self._frame is not None
            current = _tiny(self._frame)
            change = float(np.abs(current - previous).mean())
            cut_is_due |= change > max(CUT_LEVELS, CUT_OVER_MOTION * motion)
            previous = current
            motion = change
            if self._time - kept >= (SHORTEST_GAP if cut_is_due else LONGEST_GAP):
                parts.append(f"t={self._time / 1000:.3f}".rstrip("0").rstrip("."))
                kept = self._time
                cut_is_due = False
        return parts

    def _open(self) -> None:
        self._file.seek(0)
        try:
            self._container = av.open(self._file, "r", self._format)
        except av.FFmpegError as error:
            raise BadImage("The video is damaged or cut short. Restore it from a copy.") from error
        cover = av.stream.Disposition.attached_pic
        streams = [each for each in self._container.streams.video if not each.disposition & cover]
        if not streams:
            raise BadImage("The file holds no video; it may have only sound.")
        self._stream = streams[0]
        if self._stream.codec_context is None:
            raise BadImage("The video's codec is not known. Convert it to H.264.")
        self._stream.codec_context.options = {"max_pixels": str(MAX_PIXELS)}
        self._start = Fraction(self._container.start_time or 0, av.time_base)
        self._restart()

    def _restart(self) -> None:
        self._frames: Iterator[av.VideoFrame] = self._container.decode(self._stream)
        self._frame: av.VideoFrame | None = None
        self._time = -1

    def _advance(self) -> bool:
        try:
            frame = next(self._frames, None)
        except av.FFmpegError as error:
            raise BadImage(
                f"The video is damaged or cut short after {max(self._time, 0) / 1000:.0f} "
                "seconds. Restore it from a copy."
            ) from error
        if frame is None:
            return False
        if frame.pts is None or frame.time_base is None:
            self._time += math.ceil(1000 / (self._stream.guessed_rate or 25))
        else:  # rounded up, so that a player which is sent there shows this frame
            self._time = max(0, math.ceil(1000 * (frame.pts * frame.time_base - self._start)))
        self._frame = frame
        return True

    def _frame_at(self, time: int) -> av.VideoFrame:
        """The first frame at or after `time`."""
        if not self._time <= time <= self._time + NEAR:
            self._go_before(time)
        while self._time < time:
            if not self._advance():
                raise BadImage(f"The video has no frame at {time / 1000:g} seconds.")
        assert self._frame is not None
        return self._frame

    def _go_before(self, time: int) -> None:
        """In a container without an index a seek can overshoot, so earlier places are tried."""
        for target in (time, time - 3 * NEAR):
            if target > 0 and self._seek(target) and self._time <= time:
                return
        self._container.close()
        self._open()

    def _seek(self, time: int) -> bool:
        seconds = self._start + Fraction(time, 1000)
        try:
            self._container.seek(int(seconds / (self._stream.time_base or 1)), stream=self._stream)
            self._restart()
            return self._advance() and self._frame is not None and self._frame.pts is not None
        except (av.FFmpegError, BadImage):
            return False

    def _facts(self) -> Facts:
        stated = {key.lower(): value for key, value in self._container.metadata.items()}
        apple = {key.removeprefix("com.apple.quicktime."): value for key, value in stated.items()}
        position = _POSITION.match(apple.get("location.iso6709") or stated.get("location", ""))
        return cleaned(
            taken=apple.get("creationdate") or stated.get("creation_time"),
            camera=(apple.get("make"), apple.get("model")),
            position=position and position.groups(),
            keywords=apple.get("keywords", "").split(","),
            caption=apple.get("description") or apple.get("title"),
        )


def _time_of(part: str) -> int:
    return round(1000 * float(part.removeprefix("t="))) if part else 0


def _tiny(frame: av.VideoFrame) -> NDArray[np.int16]:
    small = frame.reformat(32, 18, "rgb24", interpolation="AREA")
    return small.to_ndarray().astype(np.int16)


def _too_long() -> TooLarge:
    return TooLarge(f"The video is over the limit of {MAX_SECONDS // 3600} hours. Cut it up.")
