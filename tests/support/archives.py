"""Archives as bytes, whole and damaged."""

import io
import tarfile
import zipfile


def tar_bytes(members):
    """Of {name: bytes}."""
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w") as archive:
        for name, data in members.items():
            header = tarfile.TarInfo(name)
            header.size = len(data)
            archive.addfile(header, io.BytesIO(data))
    return out.getvalue()


def zip_bytes(members, method=zipfile.ZIP_STORED):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", method) as archive:
        for name, data in members.items():
            archive.writestr(zipfile.ZipInfo(name), data, method)
    return out.getvalue()


def damaged_tars(members):
    """By the kind of damage, which starts at the third member's header."""
    whole = tar_bytes(members)
    with tarfile.open(fileobj=io.BytesIO(whole)) as archive:
        at = archive.getmembers()[2].offset
    return {
        "flipped bit": whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :],
        "cut at a header": whole[:at],
        "cut inside a header": whole[: at + 100],
        "cut inside a member": whole[: at + 600],
        "zero-filled tail": whole[:at].ljust(len(whole), b"\0"),
        "zeros from inside a member": whole[: at + 600].ljust(len(whole), b"\0"),
        "zeroed header": whole[:at] + bytes(512) + whole[at + 512 :],
    }
