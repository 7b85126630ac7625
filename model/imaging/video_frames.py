"""A video's frames on one timeline, in order or by their time. Times are in milliseconds."""

import math
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, BinaryIO

import av

from ticnn.types.errors import BadImage
from ticnn.types.limits import MAX_PIXELS

NEAR = 5000  # a frame this far ahead is reached sooner by decoding on than by a seek
MOST_READ_ERRORS = 100  # in a row, after which the rest of the file is given up
LOST_ENDING = 1000  # damage that costs less than this at the very end is not reported
# Files of these formats can be joined end to end, and their timestamps then start again.
JOINABLE = ("mpegts", "mpeg", "flv")
USUAL_STEPS = (-100, 60_000)  # between packets; anything outside these is such a new start


@dataclass(frozen=True)
class _Keyframe:
    time: int
    position: int  # in the file
    shift: int  # what is added to the timestamps there


class Frames:
    """A cursor: `frame` is the frame that was decoded last, and `time` is when it is shown."""

    frame: av.VideoFrame
    time: int

    def __init__(self, file: BinaryIO, container_format: str) -> None:
        self._file = file
        self._format = container_format
        self._is_joinable = container_format in JOINABLE
        self._keyframes: list[_Keyframe] = []  # of a joinable file, as far as it has been read
        self.first_packet = b""
        self._open()
        self.tags = self._container.metadata
        # The header of a joined file tells the length of only one of its pieces.
        self.length = 0 if self._is_joinable else (self._container.duration or 0) // 1000

    def advance(self) -> bool:
        """Go to the next frame that can be decoded, if there is one."""
        frame = next(self._frames, None)
        if frame is None:
            return False
        if frame.pts is None:
            self.time += math.ceil(1000 / (self.stream.guessed_rate or 25))
        else:
            self.time = self._time_of(frame.pts)
        self.frame = frame
        return True

    def go_to(self, time: int) -> av.VideoFrame:
        """The first frame at or after `time`."""
        if not self.time <= time <= self.time + NEAR:
            self._go_before(time)
        while self.time < time:
            if not self.advance():
                self.check_ending()
                raise BadImage(f"The video has no frame at {time / 1000:g} seconds.")
        return self.frame

    def check_ending(self) -> None:
        """After the last frame, raise if damage kept the rest of the video from being read."""
        is_nearly_whole = self.time >= 0 and 0 < self.length <= self.time + LOST_ENDING
        harmless = 1 if self._is_joinable else 0  # a recording often stops within a packet
        if self._failures > harmless and not is_nearly_whole:
            raise BadImage(
                f"The video is damaged or cut short after {max(self.time, 0) / 1000:.0f} "
                "seconds. Restore it from a copy."
            )

    def _open(self) -> None:
        self._file.seek(0)
        # An AVI's frames have no timestamps, so a lost one would shift all later ones, unless
        # the file is read by its index.
        options = {"fflags": "+sortdts"} if self._format == "avi" else {}
        try:
            self._container = av.open(
                self._file, "r", self._format, options, metadata_errors="surrogateescape"
            )
        except av.FFmpegError as error:
            raise BadImage("The video is damaged or cut short. Restore it from a copy.") from error
        cover = av.stream.Disposition.attached_pic
        streams = [each for each in self._container.streams.video if not each.disposition & cover]
        if not streams:
            raise BadImage("The file holds no video; it may have only sound.")
        self.stream = streams[0]
        if self.stream.codec_context is None:
            raise BadImage("The video's codec is not known. Convert it to H.264.")
        self.stream.codec_context.options = {"max_pixels": str(MAX_PIXELS)}
        self._tick = self.stream.time_base or Fraction(1)
        self._start = Fraction(self._container.start_time or 0, av.time_base)
        self._decode_from_here()

    def _time_of(self, timestamp: int) -> int:
        """Rounded up, so that a player which is sent there shows this frame."""
        return max(0, math.ceil(1000 * (timestamp * self._tick - self._start)))

    def _decode_from_here(self, shift: int = 0) -> None:
        self._packets = self._joined(shift) if self._is_joinable else self._read()
        self._frames = self._decoded()
        self._failures = 0  # since the last packet that was decoded
        self.time = -1

    def _decoded(self) -> Iterator[av.VideoFrame]:
        for packet in self._packets:
            self.first_packet = self.first_packet or bytes(packet)
            try:
                frames = self.stream.decode(packet)
            except av.FFmpegError:
                self._failures += 1
                continue
            self._failures = 0
            yield from frames
        with suppress(av.FFmpegError):
            yield from self.stream.decode(None)  # those that the decoder still holds

    def _read(self) -> Iterator["av.Packet[Any]"]:
        errors = 0
        while errors < MOST_READ_ERRORS:
            try:
                for packet in self._container.demux(self.stream):
                    if packet.size:
                        errors = 0
                        yield packet
                return
            except av.FFmpegError:
                errors += 1
                self._failures += 1

    def _joined(self, shift: int) -> Iterator["av.Packet[Any]"]:
        """The packets, with the timestamps of each piece shifted to follow the piece before."""
        shortest, longest = (step / (1000 * self._tick) for step in USUAL_STEPS)
        usual_step = round(1 / ((self.stream.guessed_rate or 25) * self._tick))
        previous = None
        for packet in self._read():
            if packet.dts is not None:
                if previous is not None and not shortest < packet.dts + shift - previous < longest:
                    shift = previous + usual_step - packet.dts
                packet.dts += shift
                previous = packet.dts
            if packet.pts is not None:
                packet.pts += shift
                if packet.is_keyframe and packet.pos is not None:
                    self._note(_Keyframe(self._time_of(packet.pts), packet.pos, shift))
            yield packet

    def _note(self, keyframe: _Keyframe) -> None:
        if not self._keyframes or keyframe.position > self._keyframes[-1].position:
            self._keyframes.append(keyframe)

    def _go_before(self, time: int) -> None:
        """A seek can overshoot, as when its keyframe is damaged, so earlier places are tried."""
        if not self.first_packet:  # it may hold tags
            self.advance()
        seek = self._seek_by_position if self._is_joinable else self._seek_by_time
        for target in (time, time - 3 * NEAR):
            with suppress(av.FFmpegError):
                has_landed = target > 0 and seek(target) and self.advance()
                if has_landed and self.frame.pts is not None and self.time <= time:
                    return
        self._container.close()
        self._open()

    def _seek_by_time(self, time: int) -> bool:
        seconds = self._start + Fraction(time, 1000)
        self._container.seek(int(seconds / self._tick), stream=self.stream)
        self._decode_from_here()
        return True

    def _seek_by_position(self, time: int) -> bool:
        """A timestamp may occur in several pieces, so packets are read up to there, undecoded."""
        if not self._keyframes or self._keyframes[-1].time < time:
            if self._keyframes:
                self._return_to(self._keyframes[-1])
            for _ in self._packets:
                if self._keyframes and self._keyframes[-1].time >= time:
                    break
        count = bisect_right(self._keyframes, time, key=lambda keyframe: keyframe.time)
        if count:
            self._return_to(self._keyframes[count - 1])
        return count > 0

    def _return_to(self, keyframe: _Keyframe) -> None:
        self._container.seek(keyframe.position, unsupported_byte_offset=True)
        self._decode_from_here(keyframe.shift)
