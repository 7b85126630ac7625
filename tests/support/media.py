"""PDFs, videos, RAW files and tags, made from the seeded drawings."""

import io
import struct
from functools import cache

import av
import numpy as np
import tifffile
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

from tests.support.pictures import drawing, encode

RATE = 10


@cache
def pdf(*seeds, title="Pictures"):
    first, *rest = map(drawing, seeds)
    return encode(first, "PDF", save_all=True, append_images=rest, resolution=150, title=title)


def tiff(samples, **options):
    out = io.BytesIO()
    tifffile.imwrite(out, samples, **{"photometric": "rgb"} | options)
    return out.getvalue()


def encoded_video(frames, rate=RATE, matrix=None, colours=None, pixels="yuv420p", options=None):
    """An MP4 of RGB arrays. `colours` names the YUV matrix, which only `options` can record."""
    out = io.BytesIO()
    with av.open(out, "w", "mp4") as container:
        stream = container.add_stream(
            "libx264", rate, {"preset": "ultrafast", "crf": "10"} | (options or {})
        )
        stream.height, stream.width = frames[0].shape[:2]
        stream.pix_fmt = pixels
        stream.set_display_matrix(matrix)
        for rgb in frames:
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(rgb))
            yuv = frame.reformat(format=pixels, dst_colorspace=colours, dst_color_range="MPEG")
            container.mux(stream.encode(yuv))
        container.mux(stream.encode())
    return out.getvalue()


def linear_light(srgb):
    values = np.asarray(srgb) / 255
    return np.where(values <= 0.04045, values / 12.92, ((values + 0.055) / 1.055) ** 2.4)


def hdr_coded(image, is_pq=True):
    """An sRGB picture in BT.2100, from 0 to 1, with its white at 203 nits."""
    to_bt2020 = [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]]
    nits = 203 * linear_light(image) @ np.transpose(to_bt2020) + 1e-9
    if is_pq:
        power = (nits / 10_000) ** 0.1593017578125
        return ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375
    luminance = (nits @ [0.2627, 0.6780, 0.0593])[..., None] / 1000
    scene = nits / 1000 * luminance ** (-0.2 / 1.2)
    upper = 0.17883277 * np.log(np.maximum(12 * scene - 0.28466892, 1e-9)) + 0.55991073
    return np.where(scene <= 1 / 12, np.sqrt(3 * scene), upper)


@cache
def video(*shots, kind="mp4", codec="libx264"):
    """Each shot is a seed and its seconds. The drawing drifts a pixel every other frame."""
    out = io.BytesIO()
    with av.open(out, "w", kind) as container:
        stream = container.add_stream(codec, RATE, {"g": "15", "deadline": "realtime"})
        stream.width, stream.height = 320, 240
        stream.bit_rate = 1_000_000
        for seed, seconds in shots:
            pixels = np.asarray(drawing(seed))
            for number in range(round(seconds * RATE)):
                frame = av.VideoFrame.from_ndarray(np.roll(pixels, number // 2, axis=1))
                container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return out.getvalue()


def likeness(first, second):
    greys = [np.asarray(image.convert("L").resize((32, 24))).ravel() for image in (first, second)]
    return np.corrcoef(greys)[0, 1]


def dng(sensor, preview, orientation=1):
    """The two pictures differ, so that a test can tell which one was read."""
    linear = (np.asarray(sensor) / 255) ** 2.2 * 65535
    mosaic = linear[..., 1].copy()
    mosaic[::2, ::2] = linear[::2, ::2, 0]
    mosaic[1::2, 1::2] = linear[1::2, 1::2, 2]
    main = [(Base.DNGVersion, "B", 4, (1, 4, 0, 0)), (Base.Orientation, "H", 1, orientation)]
    main += [(Base.Make, "s", 0, "Acme"), (Base.Model, "s", 0, "One")]
    pattern = [(Base.CFARepeatPatternDim, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2))]
    out = io.BytesIO()
    with tifffile.TiffWriter(out) as file:
        file.write(np.asarray(preview), subfiletype=1, subifds=1, extratags=main, metadata=None)
        file.write(mosaic.astype(np.uint16), photometric="cfa", extratags=pattern, metadata=None)
    return out.getvalue()


def exif(taken="2024:05:31 14:03:10", **main):
    tags = Image.Exif()
    tags.update({Base.Make: "NIKON CORPORATION", Base.Model: "NIKON D750"})
    tags.update({Base[name]: value for name, value in main.items()})
    tags[IFD.Exif] = {Base.DateTimeOriginal: taken}
    tags[IFD.GPSInfo] = {
        GPS.GPSLatitudeRef: "S",
        GPS.GPSLatitude: (33.0, 51.0, 36.0),
        GPS.GPSLongitudeRef: "E",
        GPS.GPSLongitude: (151.0, 12.0, 0.0),
    }
    return tags.tobytes()


def xmp(*keywords, attributes="", caption=""):
    items = "".join(f"<rdf:li>{keyword}</rdf:li>" for keyword in keywords)
    return f"""<?xpacket begin="\ufeff"?><x:xmpmeta xmlns:x="adobe:ns:meta/">
    <rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
    <rdf:Description xmlns:dc="http://purl.org/dc/elements/1.1/"
        xmlns:exif="http://ns.adobe.com/exif/1.0/" {attributes}>
    <dc:subject><rdf:Bag>{items}</rdf:Bag></dc:subject>
    <dc:description><rdf:Alt><rdf:li xml:lang="x-default">{caption}</rdf:li></rdf:Alt>
    </dc:description></rdf:Description></rdf:RDF></x:xmpmeta><?xpacket end="w"?>""".encode()


def with_iptc(jpeg, *datasets):
    """Each dataset is a record, a number and bytes."""
    block = b"".join(struct.pack(">BBBH", 0x1C, *key, len(data)) + data for *key, data in datasets)
    body = b"Photoshop 3.0\x008BIM\x04\x04\0\0" + struct.pack(">I", len(block)) + block
    return jpeg[:2] + b"\xff\xed" + struct.pack(">H", len(body) + 2) + body + jpeg[2:]
