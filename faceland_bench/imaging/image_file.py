"""Where an image is on disk."""

from typing import NamedTuple

VIDEO_TYPES = (".avi", ".mp4", ".mov", ".mkv", ".wmv", ".webm", ".m4v", ".mpg", ".mpeg")
STACK_TYPES = (".tif", ".tiff", ".npy")


class ImageFile(NamedTuple):
    path: str
    """Empty where the manifest names none."""
    frame: int | None = None
    """Its number from 0 in a video or a stack."""
    palette: str = ""
    """A false-colour palette's name or file, or "none". By default it is recognised."""
