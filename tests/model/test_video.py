"""Which frames of a video are taken, how they look, and what its tags say."""

import io
import json
import struct
import sys
import time

import av
import numpy as np
import pytest
from PIL import Image, ImageChops

from model.imaging import Decoder, has_media_ending
from model.imaging.facts import video as video_facts
from tests.support.media import RATE, encoded_video, hdr_coded, likeness, video
from tests.support.pictures import STORED, difference, drawing
from ticnn.types.errors import BadImage, TooLarge

DECODER = Decoder()


def seen(data, part=""):
    return DECODER.decode(data, part=part).image


def seconds(part):
    return float(part.removeprefix("t=") or 0)


def assert_shows(data, seeds):
    """The parts are exactly these, and each shows its drawing, in whatever order it is asked."""
    assert ["", *DECODER.later_parts(data)] == list(seeds)
    for part in np.random.default_rng(0).permutation(list(seeds)).tolist():
        shot_start = next(name for name, seed in seeds.items() if seed == seeds[part])
        drift = round(RATE / 2 * (seconds(part) - seconds(shot_start)))
        expected = ImageChops.offset(drawing(seeds[part]), drift, 0)
        assert likeness(seen(data, part), expected) > 0.98, part


@pytest.mark.parametrize(
    ("kind", "codec"),
    [("mp4", "libx264"), ("webm", "libvpx"), ("avi", "mpeg4"), ("mpegts", "libx264")],
)
def test_a_video_has_a_frame_for_each_shot_and_every_three_seconds(kind, codec):
    data = video((1, 1.5), (2, 0.5), (3, 7), (4, 1), (5, 1), kind=kind, codec=codec)
    seeds = {"": 1, "t=1.5": 2, "t=2": 3, "t=5": 3, "t=8": 3, "t=9": 4, "t=10": 5}
    assert_shows(data, seeds)


@pytest.mark.parametrize(
    ("kind", "codec"), [("mpegts", "libx264"), ("mpegts", "mpeg2video"), ("vob", "mpeg2video")]
)
def test_joined_files_are_one_video(kind, codec):
    pieces = [video((seed, 2), (seed + 1, 2), kind=kind, codec=codec) for seed in (1, 3, 5)]
    data = b"".join(pieces)
    last = DECODER.decode(data, part="t=10").image  # before anything else is known of the file
    assert likeness(last, drawing(6)) > 0.98
    assert_shows(data, {f"t={2 * n}" if n else "": n + 1 for n in range(6)})
    assert has_media_ending("recording.TS")


def with_bad_packets(data, times):
    damaged = bytearray(data)
    with av.open(io.BytesIO(data)) as container:
        for packet in container.demux():
            if packet.size and round(float(packet.pts * packet.time_base), 1) in times:
                damaged[packet.pos : packet.pos + packet.size] = b"\xff" * packet.size
    return bytes(damaged)


def test_decoding_goes_on_after_bad_packets():
    data = with_bad_packets(video((1, 1.5), (2, 1.5), (3, 1.5)), [0.7, 2.2, 2.3, 4.4])
    assert_shows(data, {"": 1, "t=1.5": 2, "t=3": 3})


def test_a_hole_in_an_avi_shifts_no_later_frame():
    data = bytearray(video((1, 1.5), (2, 1.5), (3, 1.5), kind="avi", codec="mpeg4"))
    with av.open(io.BytesIO(data)) as container:
        header = list(container.demux())[22].pos - 8
    data[header : header + 8] = bytes(8)
    assert_shows(bytes(data), {"": 1, "t=1.5": 2, "t=3": 3})


def test_a_lost_ending_is_reported_after_the_frames_before_it():
    whole = video((1, 1.5), (2, 1.5), (3, 1.5))
    parts = DECODER.later_parts(with_bad_packets(whole, np.arange(30, 45) / 10))
    assert next(parts) == "t=1.5"
    with pytest.raises(BadImage, match="damaged or cut short after 3 seconds"):
        next(parts)


@pytest.mark.parametrize("repeats", [2, 5])
def test_repeated_frames_are_no_cuts(repeats):
    shots = [np.asarray(drawing(seed)) for seed in (1, 2)]
    pan = [np.roll(shot, 16 * (n // repeats), axis=1) for shot in shots for n in range(50)]
    parts = list(DECODER.later_parts(encoded_video(pan, rate=25)))
    assert [part for part in parts if part != "t=0.2"] == ["t=2"]  # 0.2 is where motion starts


def test_every_turn_and_mirror_comes_out_upright():
    upright = np.asarray(drawing(1))
    for stored in STORED.values():
        # The matrix that undoes it, from where a step right and a step down lead to.
        places = stored(np.dstack(np.meshgrid(range(2), range(2))))
        (a, b), (c, d) = 65536 * (np.array([places[0, 1], places[1, 0]]) - places[0, 0])
        data = encoded_video([stored(upright)], matrix=(a, b, 0, c, d, 0, 0, 0, 1 << 30))
        picture = DECODER.decode(data, 64)
        assert (picture.width, picture.height) == (320, 240)
        assert likeness(picture.image, drawing(1)) > 0.98


@pytest.mark.parametrize(
    ("size", "matrix", "tags"),
    [
        ((1280, 720), "ITU709", {}),
        ((720, 576), "ITU601", {}),
        ((1280, 720), "ITU601", {"colorspace": "smpte170m"}),
    ],
)
def test_untagged_colours_follow_the_size(size, matrix, tags):
    green = Image.new("RGB", size, (30, 200, 60))
    data = encoded_video([np.asarray(green)], colours=matrix, options=tags)
    assert difference(seen(data), green) < 3


@pytest.mark.parametrize("transfer", ["arib-std-b67", "smpte2084"])
def test_an_hdr_clip_looks_like_its_ordinary_picture(transfer):
    ordinary = drawing(1).point(lambda value: 0.85 * value)
    coded = (255 * hdr_coded(ordinary, is_pq=transfer == "smpte2084")).round().astype(np.uint8)
    tags = {"colorspace": "bt2020nc", "color_primaries": "bt2020", "color_trc": transfer}
    data = encoded_video([coded], colours="BT2020", pixels="yuv444p10le", options=tags)
    assert difference(seen(data), ordinary) < 4


def test_the_reported_clips_show_all_their_scenes(data):
    folder = data / "cases/video"
    frames = {
        clip.name: [each.image for each in (DECODER.decode(clip), *DECODER.rest_of(clip))]
        for clip in folder.glob("collection/*")
    }
    for query, clip in json.loads((folder / "truth.json").read_text())["queries"].items():
        scene = Image.open(folder / query)
        assert max(likeness(frame, scene) for frame in frames[clip]) > 0.9, query
    assert DECODER.decode(folder / "collection/latin-title.avi").facts["caption"] == "Journée d'été"


@pytest.mark.skipif(sys.platform != "linux", reason="needs sparse files")
def test_a_video_larger_than_its_readers_memory_is_read_by_path(tmp_path):
    padding = 8 << 30
    with open(tmp_path / "large.mp4", "wb") as file:
        file.write(video((1, 0.5), (2, 0.5)) + struct.pack(">I4sQ", 1, b"free", 16 + padding))
        file.truncate(file.tell() + padding)
    assert_shows(tmp_path / "large.mp4", {"": 1, "t=0.5": 2})


def test_a_long_video_is_refused_by_its_header():
    data = video((1, 0.3), kind="matroska")
    at = data.index(b"\x44\x89\x88") + 3  # the duration, in milliseconds
    with pytest.raises(TooLarge, match="4 hours"):
        seen(data[:at] + struct.pack(">d", 5 * 3600e3) + data[at + 8 :])


def test_a_playlist_is_not_followed(tmp_path):
    (tmp_path / "private.mp4").write_bytes(video((1, 0.3)))
    with pytest.raises(BadImage, match="not an image"):
        seen(f"ffconcat version 1.0\nfile '{tmp_path}/private.mp4'\n".encode())


@pytest.fixture
def in_new_york(monkeypatch):
    if not hasattr(time, "tzset"):
        pytest.skip("sets the time zone")
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "EST5EDT,M3.2.0,M11.1.0")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize(
    ("tags", "file_end", "taken"),
    [
        ({}, b"", "2024-05-31T22:30:00-04:00"),
        ({"location": "+34.0522-118.2437/"}, b"", "2024-05-31T19:30:00-07:00"),
        ({"location": "-33.8688+151.2093/"}, b"", "2024-06-01T12:30:00+10:00"),
        ({"com.samsung.android.utc_offset": "+0530"}, b"", "2024-06-01T08:00:00+05:30"),
        (
            {"com.apple.quicktime.creationdate": "2023-01-02T03:04:05+0100"},
            b"",
            "2023-01-02T03:04:05+01:00",
        ),
        ({}, b'<CreationDate value="2024-06-01T11:30:00+09:00"/>', "2024-06-01T11:30:00+09:00"),
        ({"creation_time": "2005-08-17 23:42:43"}, b"", "2005-08-17T23:42:43"),
        ({"creation_time": "1970-01-01T00:00:00.000000Z", "date": "1999"}, b"", "1999"),
    ],
)
def test_a_videos_time_is_that_of_the_clock_there(in_new_york, tags, file_end, taken):
    stated = {"creation_time": "2024-06-01T02:30:00.000000Z"} | tags
    assert video_facts.read(stated, b"", file_end)["taken"] == taken


def test_a_camcorders_tags_are_read_from_its_stream():
    entries = bytes.fromhex("05 182a201205 1931000003 03 e001080000") + b"\xe4HDR-\xe5CX7\0"
    body = bytes.fromhex("17ee8c60f84d11d98cd60800200c9a66") + b"MDPM" + entries
    message = b"\0\0\0\1\x06\x05" + bytes([len(body) - 1]) + body + b"\x80"
    out = io.BytesIO()
    plain = av.open(io.BytesIO(video((1, 0.5), (2, 0.5), kind="mpegts")))
    with plain, av.open(out, "w", "mpegts") as tagged:
        stream = tagged.add_stream_from_template(plain.streams[0])
        for number, old in enumerate(packet for packet in plain.demux() if packet.size):
            new = av.Packet((b"" if number else message) + bytes(old))
            new.stream, new.pts, new.dts, new.time_base = stream, old.pts, old.dts, old.time_base
            tagged.mux(new)
    expected = {"taken": "2012-05-31T00:00:03-05:00", "camera": "Sony HDR-CX7"}
    for part in "t=0.5", "":
        assert DECODER.decode(out.getvalue(), part=part).facts == expected
