"""What `ticnn detect` says of one photo of several."""

from dataclasses import dataclass, field

from service.schemas import DetectionAnswer
from ticnn.types.images import IF_GIVEN


@dataclass(frozen=True, kw_only=True)
class PhotoAnswer(DetectionAnswer):
    photo: str
    """Its name."""
    error: str | None = field(default=None, metadata=IF_GIVEN)
    """Why it could not be read."""
