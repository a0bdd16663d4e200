"""What a user can say about a file that the file does not say itself."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from faceland_bench import files
from faceland_bench.errors import BenchError

Size = tuple[int, int]
"""An image's width and height."""


@dataclass(frozen=True)
class ReadOptions:
    ids: files.PathLike | None = None
    """A `.npy` file's list of ids, or the annotation file that names a COCO list's images."""
    pts_origin: int = 1
    columns: str | None = None
    """The columns of a list without a header; see `column_lists`."""
    columns_flag: str = "--columns"
    """The option that gives them, for messages."""
    scheme: str | None = None
    image_size: str | None = None
    """`640x512`, for coordinates that are fractions of the image's size."""
    true_sizes: Callable[[list[str]], list[Size | None]] | None = None
    """Looks up the sizes of named images in the truth, for formats that give only fractions."""

    @property
    def size(self) -> Size | None:
        found = re.fullmatch(r"(\d{1,6})\s*[x×,]\s*(\d{1,6})", (self.image_size or "").lower())
        if self.image_size and not found:
            raise BenchError(f"expected an image size such as 640x512, found '{self.image_size}'.")
        return (int(found[1]), int(found[2])) if found else None
