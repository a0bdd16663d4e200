"""What an image file says of itself, without decoding its pixels."""

import io
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from faceland_bench import files
from faceland_bench.errors import BenchError

MAX_PIXELS = 100_000_000
ORIENTATION, _PHOTOMETRIC, _DESCRIPTION = 274, 262, 270
_FILTERS = threading.Lock()  # two threads in catch_warnings can leave every warning silenced


@dataclass(frozen=True)
class Header:
    width: int
    height: int
    orientation: int = 1
    is_grey: bool = False
    has_more_pages: bool = False
    is_white_at_zero: bool = False


@contextmanager
def quietly() -> Iterator[None]:
    """Pillow warns of odd tags and large sizes."""
    with _FILTERS, warnings.catch_warnings(action="ignore"):
        yield


def check_pixels(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise BenchError(f"has over {MAX_PIXELS:,} pixels, which is the limit.")


def _has_a_second_page(image: Image.Image) -> bool:
    """A smaller page is a preview."""
    size = image.size
    if not getattr(image, "is_animated", False):
        return False
    try:
        image.seek(1)
    except (EOFError, TypeError) as error:
        raise BenchError("is a stack whose second page is absent. Is it cut short?") from error
    return image.size == size


def header(source: files.PathLike | bytes) -> Header:
    """Pillow reads it. It gives zeros for the rare depths that only OpenCV knows."""
    try:
        with (
            quietly(),
            Image.open(io.BytesIO(source) if isinstance(source, bytes) else source) as image,
        ):
            width, height = image.size
            is_tiff, is_grey = image.format == "TIFF", image.mode[0] in "1LIF"
            turn = image.getexif().get(ORIENTATION, 1) if image.format != "PNG" else 1
            tags = {
                tag: getattr(image, "tag_v2", {}).get(tag) for tag in (_PHOTOMETRIC, _DESCRIPTION)
            }
            more = is_tiff and _has_a_second_page(image)
            # ImageJ gives a large stack one page, and counts the images in its description.
            more = more or bool(
                re.match(r"(?s)ImageJ=.*\nimages=(?!1\n)", str(tags.get(_DESCRIPTION)))
            )
    except BenchError:
        raise
    except Image.DecompressionBombError:
        width, height = MAX_PIXELS, 2
    except OSError, ValueError, SyntaxError, EOFError, TypeError:
        return Header(0, 0)
    check_pixels(width, height)
    return Header(width, height, turn, is_grey, more, tags.get(_PHOTOMETRIC) == 0)


def as_stored(image: NDArray[Any], orientation: int) -> NDArray[Any]:
    """Undo the turn that OpenCV makes for a TIFF's orientation tag."""
    if orientation in (5, 6, 7, 8):
        image = image.swapaxes(0, 1)
    flips = {2: (1,), 3: (0, 1), 4: (0,), 6: (0,), 7: (0, 1), 8: (1,)}.get(orientation, ())
    return np.ascontiguousarray(np.flip(image, flips))
