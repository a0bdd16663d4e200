"""Writing a challenge's images afresh, so that nothing but their pixels says who is in them.

They are lossless and uncompressed, since the size of a compressed file follows its content.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import tifffile
from numpy.typing import NDArray

from faceland_bench import threads
from faceland_bench.errors import BenchError
from faceland_bench.imaging.decoding import read_image
from faceland_bench.imaging.image_file import ImageFile
from faceland_bench.metrics.arrays import Floats, Ints, grouped

_UNCOMPRESSED = [cv2.IMWRITE_PNG_COMPRESSION, 0]


@dataclass(frozen=True)
class Written:
    path: Path
    width: int
    height: int


def _cut(image: NDArray[Any], box: Floats, source: ImageFile) -> NDArray[Any]:
    left, top, right, bottom = np.round(box + 0.5).clip(0).astype(int)
    if (part := image[top:bottom, left:right]).size == 0:
        raise BenchError(f"{source.path}: its box lies outside the image.")
    return part


def _save(image: NDArray[Any], path: Path) -> Written:
    """Write into the file that is at `path`. The result has the name that its format needs."""
    if image.ndim == 3 and (image == image[..., :1]).all():
        image = image[..., 0]
    if image.dtype in (np.uint8, np.uint16):
        suffix, pixels = ".png", image if image.ndim == 2 else image[..., ::-1]
        path.write_bytes(cv2.imencode(suffix, pixels, _UNCOMPRESSED)[1].data)
    else:
        suffix, kind = ".tiff", "minisblack" if image.ndim == 2 else "rgb"
        tifffile.imwrite(path, image.astype(np.float32), photometric=kind, metadata=None)
    return Written(path.with_suffix(suffix), image.shape[1], image.shape[0])


def write_images(
    folder: Path, names: Sequence[str], sources: Sequence[ImageFile], boxes: Floats | None = None
) -> list[Written]:
    """Each image as a model would be shown it, and only the part in its box, if it has one.

    A video is far quicker to read in the order of its frames. But a file system remembers the
    order in which files were made, so they are all made first, in the order of the names.
    """
    folder.mkdir(parents=True, exist_ok=True)
    for name in names:
        (folder / name).touch()

    def write(place: int) -> Written:
        image = read_image(sources[place], colour=True)
        if boxes is not None and np.isfinite(boxes[place]).all():
            image = _cut(image, boxes[place], sources[place])
        return _save(image, folder / names[place])

    order = sorted(range(len(names)), key=lambda at: (sources[at].path, sources[at].frame or 0))
    written = dict(zip(order, threads.mapped(write, order), strict=True))
    for place, name in enumerate(names):
        (folder / name).rename(written[place].path)
    return [written[place] for place in range(len(names))]


def to_one_size(images: Sequence[Written], sides: Ints) -> int:
    """Resize the images of each side to that side's median size. Returns how many changed."""
    changed = 0
    for places in grouped(sides):
        own = [images[place] for place in places]
        width, height = np.median([(i.width, i.height) for i in own], axis=0).astype(int).tolist()
        odd = [image.path for image in own if (image.width, image.height) != (width, height)]

        def resize(path: Path, size: tuple[int, int] = (width, height)) -> None:
            image = read_image(ImageFile(str(path), palette="none"), colour=True)
            _save(cv2.resize(image, size, interpolation=cv2.INTER_AREA), path)

        changed += len(list(threads.mapped(resize, odd)))
    return changed
