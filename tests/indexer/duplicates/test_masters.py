"""A file that holds more than its picture is never proposed in favour of a flat copy."""

import ctypes
import io
import json
import struct

import numpy as np
import pillow_heif
import pillow_jxl  # noqa: F401
import pypdfium2
import pytest
import tifffile
from PIL import ExifTags, Image, ImageCms, ImageDraw, PngImagePlugin

from benchmarks.copies import saved
from indexer.engine import Engine
from model.budget import MemoryBudget
from model.imaging.extras import Extras, read_extras
from tests.support.copies import add, names, photo, proposed
from tests.support.pictures import write
from ticnn.types.errors import Conflict

PICTURE = photo(1, (160, 120))
PIXELS = np.asarray(PICTURE)
DEEP = PIXELS.astype(np.uint16) * 256 + 77
VIDEO = b"\0\0\0\x18ftypmp42" + bytes(range(256)) * 4
PATH = b"8BIM\x07\xd0\0\0" + struct.pack(">I", 26) + bytes(range(26))


def cut_out(picture=PICTURE):
    """The corner is white either way, so only the alpha channel differs."""
    picture = picture.convert("RGBA")
    ImageDraw.Draw(picture).rectangle((0, 0, 40, 30), (255, 255, 255, 0))
    return picture


def tiff(values, **options):
    out = io.BytesIO()
    tifffile.imwrite(out, values, photometric="rgb", **options)
    return out.getvalue()


def photoshop(version, layers=b"", resources=b"", channels=3):
    header = struct.pack(">4sH6xHIIHHI", b"8BPS", version, channels, 120, 160, 8, 3, 0)
    sections = len(resources).to_bytes(4) + resources + len(layers).to_bytes(4 * version) + layers
    return header + sections + bytes(2 + channels * 120 * 160)


def with_segment(code, body):
    plain = saved(PICTURE)
    return plain[:2] + struct.pack(">BBH", 0xFF, code, len(body) + 2) + body + plain[2:]


def with_chunk(kind, body):
    info = PngImagePlugin.PngInfo()
    info.add(kind, body)
    return saved(PICTURE, "PNG", pnginfo=info)


def with_profile(green=None):
    """sRGB, perhaps with another green primary as its X, Y and Z."""
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    if green:
        at = struct.unpack_from(">I", profile, profile.index(b"gXYZ") + 4)[0] + 8
        struct.pack_into(">3i", profile, at, *(round(65536 * value) for value in green))
    return saved(PICTURE, icc_profile=bytes(profile))


def with_auxiliary(purpose):
    """An AVIF file whose alpha plane is declared to be something else."""
    return saved(cut_out(), "AVIF", speed=10).replace(b"auxiliary:alpha", b"auxiliary:" + purpose)


def deep_heic():
    out = io.BytesIO()
    pillow_heif.from_bytes("RGB;16", PICTURE.size, DEEP.tobytes()).save(out)
    return out.getvalue()


def pdf(edit=lambda document: None, resolution=150):
    document = pypdfium2.PdfDocument(saved(PICTURE, "PDF", resolution=resolution))
    edit(document)
    out = io.BytesIO()
    document.save(out)
    return out.getvalue()


def all_a_pdf_can_hold(document):
    document.new_attachment("terms.txt").set_data(b"Net 30")
    page = document[0]
    raw = pypdfium2.raw
    raw.FPDFPage_CloseAnnot(raw.FPDFPage_CreateAnnot(page, raw.FPDF_ANNOT_TEXT))
    text = raw.FPDFPageObj_NewTextObj(document, b"Helvetica", 9)
    raw.FPDFText_SetText(text, (ctypes.c_ushort * 3)(*b"Hi\0"))
    raw.FPDFPage_InsertObject(page, text)
    page.gen_content()


def signed_form():
    field = b"<</FT/Sig/T(s)/V<</Type/Sig/Contents<00>>>>>"
    return (
        b"%PDF-1.7\n1 0 obj<</Type/Catalog/Pages 2 0 R/AcroForm<</Fields[4 0 R]>>>>endobj\n"
        b"2 0 obj<</Type/Pages/Count 1/Kids[3 0 R]>>endobj\n"
        b"3 0 obj<</Type/Page/Parent 2 0 R/MediaBox[0 0 99 99]>>endobj\n"
        b"4 0 obj" + field + b"endobj\ntrailer<</Root 1 0 R>>"
    )


FILES = {
    "motion JPEG": (lambda: saved(PICTURE) + VIDEO, "VIDEO"),
    "gain map": (lambda: saved(PICTURE) + saved(PICTURE, xmp=b"hdrgm:Version"), "GAIN_MAP"),
    "stereo": (lambda: saved(PICTURE, "MPO", save_all=True, append_images=[PICTURE]), "PICTURES"),
    "depth": (lambda: with_segment(0xE1, b"ext\0GDepth:Data=" + b"A" * 400), "DEPTH_MAP"),
    "thermal": (lambda: with_segment(0xE3, bytes(range(256)) * 9), "OTHER"),
    "path": (lambda: with_segment(0xED, b"Photoshop 3.0\0" + PATH), "PATHS"),
    "CMYK": (lambda: saved(PICTURE.convert("CMYK")), "CMYK"),
    "Fireworks": (lambda: with_chunk(b"mkTS", bytes(range(256)) * 3), "OTHER"),
    "zip in a PNG": (lambda: saved(PICTURE, "PNG") + b"PK\3\4", "OTHER"),
    "zip in a GIF": (lambda: saved(PICTURE, "GIF") + b"PK\3\4;", "OTHER"),
    "motion WebP": (lambda: saved(PICTURE, "WEBP") + VIDEO, "VIDEO"),
    "motion AVIF": (lambda: saved(PICTURE, "AVIF", speed=10) + b"\0\0\0\0mpvd" + VIDEO, "VIDEO"),
    "Adobe RGB": (lambda: with_profile((0.205, 0.626, 0.061)), "WIDE_GAMUT"),
    "sRGB": (with_profile, ""),
    "AVIF with depth": (lambda: with_auxiliary(b"depth"), "DEPTH_MAP"),
    "AVIF with a matte": (lambda: with_auxiliary(b"matte"), "PICTURES"),
    "icon": (lambda: saved(PICTURE, "ICO"), "OTHER"),
    "deep TIFF": (lambda: tiff(DEEP), "BITS"),
    "deep HEIC": (deep_heic, "BITS"),
    "deep PNG": (lambda: saved(Image.fromarray(DEEP[..., 0]), "PNG"), "BITS"),
    "deep JXL": (lambda: saved(Image.fromarray(DEEP[..., 0]), "JXL", effort=1), "BITS"),
    "layered TIFF": (lambda: tiff(PIXELS, extratags=[(37724, 7, 300, bytes(300))]), "LAYERS"),
    "GeoTIFF": (lambda: tiff(PIXELS, extratags=[(33550, 12, 3, (1, 1, 0))]), "COORDINATES"),
    "infrared": (lambda: tiff(PIXELS[..., [0, 1, 2, 0]], extrasamples=[0]), "CHANNELS"),
    "layered PSB": (lambda: photoshop(2, layers=bytes(99)), "LAYERS"),
    "PSD": (lambda: photoshop(1, resources=PATH, channels=5), "CHANNELS PATHS"),
    "clear PNG": (lambda: saved(cut_out(), "PNG"), "ALPHA"),
    "clear GIF": (lambda: saved(cut_out(), "GIF"), "ALPHA"),
    "clear AVIF": (lambda: saved(cut_out(), "AVIF", speed=10), "ALPHA"),
    "clear TIFF": (lambda: saved(cut_out(), "TIFF"), "ALPHA"),
    "clear JXL": (lambda: saved(cut_out(), "JXL", effort=1), "CHANNELS"),
    "rich PDF": (lambda: pdf(all_a_pdf_can_hold, 600), "ANNOTATIONS ATTACHMENTS FULL_SIZE TEXT"),
    "signed PDF": (signed_form, "FORMS SIGNATURES"),
    "plain PDF": (pdf, ""),
    "plain PSD": (lambda: photoshop(1), ""),
    "padded JPEG": (lambda: saved(PICTURE, progressive=True, comment=b"\xff\xd9") + bytes(99), ""),
    "opaque PNG": (lambda: saved(PICTURE.convert("RGBA"), "PNG"), ""),
    **{
        f"plain {kind}": (lambda kind=kind: saved(PICTURE, kind), "")
        for kind in ("GIF", "WEBP", "TIFF", "BMP", "HEIF", "JXL")
    },
}


@pytest.mark.parametrize("name", FILES)
def test_what_a_file_holds(name):
    pillow_heif.register_heif_opener()
    make, expected = FILES[name]
    extras = read_extras(make(), MemoryBudget(1 << 30))
    found = {kind.name for kind, _ in extras.parts}
    found |= {"BITS"} if extras.bits > 8 else set()
    found |= set() if extras.alpha is None else {"ALPHA"}
    assert sorted(found) == expected.split()


def test_a_pdf_that_is_read_by_its_path_holds_the_same(collection, tmp_path, monkeypatch):
    monkeypatch.setattr("indexer.sources.originals.BY_PATH_BYTES", 0)
    monkeypatch.setattr("indexer.sources.originals.Originals.read", None)
    folder = write(tmp_path / "p", {"plain.pdf": pdf(), "signed.pdf": signed_form()})
    budget = MemoryBudget(1 << 30)
    signed = folder / "signed.pdf"
    assert read_extras(signed, budget) == read_extras(signed.read_bytes(), budget) != Extras()
    write(folder, {"longer.pdf": pdf() + b"\n"})
    collection.index([folder])
    ((copy, keeper),) = proposed(collection).items()
    assert {copy, keeper} <= {"p/longer.pdf", "p/plain.pdf"}


def test_a_file_that_cannot_be_parsed_is_taken_to_hold_something():
    assert read_extras(b"8BPS", MemoryBudget(1 << 30)) != Extras()


def test_a_master_and_its_best_export_stay_even_against_a_choice(collection):
    exif = Image.Exif()
    exif[ExifTags.Base.ImageDescription] = "A caption"
    add(collection, export=saved(PICTURE, exif=exif, quality=95), master=tiff(DEEP))
    add(collection, twin=tiff(DEEP), mailed=saved(PICTURE.resize((100, 75))))
    assert proposed(collection) == {"twin": "master", "mailed": "export"}
    export, master = (collection.named(name).id for name in ("export", "master"))
    collection.copies.choose(export)
    (group,) = collection.duplicates().groups
    assert group.members[1].reason == "It holds high bit depth, which the keeper lacks."
    with pytest.raises(Conflict, match="master holds high bit depth, which export lacks"):
        collection.copies.remove(export, [master])


def test_an_extra_is_replaced_only_by_its_equal(collection):
    small = saved(PICTURE.resize((120, 90)))
    add(collection, a=saved(PICTURE) + VIDEO, same=small + VIDEO, other=small + VIDEO + b"!")
    add(collection, mailed=saved(PICTURE.resize((100, 75))))
    assert proposed(collection) == {"same": "a", "mailed": "a"}


def test_transparency_is_compared(collection):
    other = cut_out()
    ImageDraw.Draw(other).rectangle((0, 0, 20, 30), "white")
    add(collection, a=cut_out(), reduced=cut_out().resize((80, 60)), other=other.resize((80, 60)))
    assert (len(names(collection)[0]), proposed(collection)) == (3, {"reduced": "a"})


def test_a_live_photo_keeps_its_video(collection, tmp_path):
    pictures = dict.fromkeys(["alone.jpg", "b.jpg", "c.jpg", "d.jpg"], 1)
    folder = write(tmp_path / "p", pictures)
    collection.index([folder])
    write(folder, {"b.MOV": VIDEO, "c.mov": VIDEO, "d.mp4": VIDEO + b"!"})
    assert proposed(collection) == {"p/alone.jpg": "p/b.jpg", "p/c.jpg": "p/b.jpg"}


def test_an_earlier_release_s_verdicts_cost_no_master(place, small_model, tmp_path):
    files = {"export.jpg": saved(PICTURE, quality=95), "master.tif": tiff(DEEP)}
    with Engine(place, model=small_model) as old:
        old.index([write(tmp_path / "p", files)])
        old.duplicates()
        with old.store.database.write() as db:
            db.execute("UPDATE comparisons SET leads = ?", [json.dumps({"detail": 1})])
    with Engine(place) as collection:
        hurried = collection.duplicates(seconds=0)
        assert (hurried.complete, hurried.total, hurried.bytes_to_gain) == (False, 1, 0)
        export, master = collection.images()
        collection.copies.replace_by(export, [master])  # as that release allowed
        plan = collection.mover.plan([], tmp_path / "aside")
        assert (plan.moves, "holds high bit depth" in plan.skipped[0].reason) == ([], True)
        collection.restore()
    with Engine(place) as collection:
        assert collection.duplicates(seconds=0).groups[0].keeper.name == "p/master.tif"
