"""The later frames of an animated GIF, PNG, WebP or AVIF, or of a HEIF sequence."""

from collections.abc import Iterator

from model.budget import MemoryBudget
from model.imaging import kinds, stills
from model.imaging.loading import working_memory
from model.imaging.orientation import read_orientation
from model.imaging.picture import Picture, named_errors
from model.imaging.request import Request

# A JPEG's further frames are previews and depth maps, and a TIFF's are pages.
ANIMATED_FORMATS = ("GIF", "PNG", "WEBP", "AVIF", "HEIF", "FLI")


def later_frames(data: bytes, request: Request, budget: MemoryBudget) -> Iterator[Picture]:
    """None for a still picture."""
    if kinds.isolated_kind(data) or data.startswith(kinds.TIFF_SIGNATURES):
        return
    with named_errors(), stills.open_header(data) as file:
        count = getattr(file, "n_frames", 1) if file.format in ANIMATED_FORMATS else 1
        for number in range(1, count):
            with budget.claim(working_memory(file, file.width * file.height)):
                file.seek(number)
                request.check_size(*file.size)
                frame = file.copy()
                picture = stills.finish(frame, frame.size, request, "", read_orientation(file))
            yield picture
