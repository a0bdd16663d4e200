"""What a user can say about a file that the file does not say itself."""

from dataclasses import dataclass

from faceland_bench import files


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
    """`640x512`, for YOLO's fractions where the images are not at hand."""
