"""Writing a challenge's images afresh, so that nothing but their pixels says who is in them.

They are lossless and uncompressed, since the size of a compressed file follows its content.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import tifffile
from numpy.typing import NDArray

from faceland_bench import threads
from faceland_bench.errors import BenchError, warn
from faceland_bench.imaging.crops import stretched
from faceland_bench.imaging.decoding import read_image
from faceland_bench.imaging.image_file import ImageFile
from faceland_bench.metrics.arrays import Floats, Ints, grouped

_UNCOMPRESSED = [cv2.IMWRITE_PNG_COMPRESSION, 0]


@dataclass(frozen=True)
class Written:
    path: Path
    width: int
    height: int


@dataclass(frozen=True)
class Form:
    """What a file's header tells of an image."""

    width: int
    height: int
    is_colour: bool
    depth: str | None
    """The type of its pixels. `None` stands for any, stretched to 8 bits."""

    @classmethod
    def of(cls, image: NDArray[Any]) -> Form:
        return cls(image.shape[1], image.shape[0], image.ndim == 3, image.dtype.name)

    @classmethod
    def common_to(cls, forms: Sequence[Form]) -> Form:
        width, height = np.median([(f.width, f.height) for f in forms], axis=0).astype(int).tolist()
        depth = forms[0].depth if len({form.depth for form in forms}) == 1 else None
        return cls(width, height, all(form.is_colour for form in forms), depth)


@dataclass(frozen=True)
class Source:
    file: ImageFile
    box: Floats | None = None
    """Only this part of the image is handed out."""
    form: Form | None = None

    def pixels(self) -> NDArray[Any]:
        """As a model would be shown them."""
        image = read_image(self.file, colour=self.form is None or self.form.is_colour)
        if self.box is not None and np.isfinite(self.box).all():
            left, top, right, bottom = np.round(self.box + 0.5).clip(0).astype(int)
            if (image := image[top:bottom, left:right]).size == 0:
                raise BenchError(f"{self.file.path}: its box lies outside the image.")
        if self.form is None:
            is_grey = image.ndim == 3 and (image == image[..., :1]).all()
            return image[..., 0] if is_grey else image
        image = stretched(image) if self.form.depth is None else image.astype(self.form.depth)
        return cv2.resize(image, (self.form.width, self.form.height), interpolation=cv2.INTER_AREA)


def _for_each[Output](work: Callable[[int], Output], sources: Sequence[Source]) -> list[Output]:
    """Work on each source's place. A video is far quicker to read in the order of its frames."""
    files = [source.file for source in sources]
    order = sorted(range(len(files)), key=lambda at: (files[at].path, files[at].frame or 0))
    done = dict(zip(order, threads.mapped(work, order), strict=True))
    return [done[place] for place in range(len(files))]


def made_alike(sources: Sequence[Source], boxes: Floats | None, sides: Ints) -> list[Source]:
    """Cut to their boxes, and with one size, depth and number of channels on each side."""
    cut = [replace(s, box=None if boxes is None else boxes[at]) for at, s in enumerate(sources)]
    forms = _for_each(lambda place: Form.of(cut[place].pixels()), cut)
    common = {
        sides[places[0]]: Form.common_to([forms[place] for place in places])
        for places in grouped(sides)
    }
    if changed := sum(form != common[side] for form, side in zip(forms, sides, strict=True)):
        warn(
            f"{changed:,} test images are given the size and kind of pixels of the others, since "
            "a difference might tell who they show."
        )
    return [replace(source, form=common[side]) for source, side in zip(cut, sides, strict=True)]


def _save(image: NDArray[Any], path: Path) -> Written:
    """Write into the file that is at `path`. The result has the name that its format needs."""
    if image.dtype in (np.uint8, np.uint16):
        suffix, pixels = ".png", image if image.ndim == 2 else image[..., ::-1]
        path.write_bytes(cv2.imencode(suffix, pixels, _UNCOMPRESSED)[1].data)
    else:
        suffix, kind = ".tiff", "minisblack" if image.ndim == 2 else "rgb"
        tifffile.imwrite(path, image.astype(np.float32), photometric=kind, metadata=None)
    return Written(path.with_suffix(suffix), image.shape[1], image.shape[0])


def write_images(folder: Path, names: Sequence[str], sources: Sequence[Source]) -> list[Written]:
    """A file system remembers the order in which files were made, so they are all made first, in
    the order of the names.
    """
    folder.mkdir(parents=True, exist_ok=True)
    for name in names:
        (folder / name).touch()
    written = _for_each(lambda at: _save(sources[at].pixels(), folder / names[at]), sources)
    for name, image in zip(names, written, strict=True):
        (folder / name).rename(image.path)
    return written
