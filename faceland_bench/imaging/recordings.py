"""Files with many frames: videos, multi-page TIFFs and `.npy` stacks.

One frame is decoded at a time. Each thread keeps its last file open, so that reading the frames
in order reads the file once.
"""

import os
import threading
import weakref
from functools import lru_cache
from importlib import import_module
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from faceland_bench.binary_files import parsing
from faceland_bench.errors import BenchError, needs_extra, warn
from faceland_bench.imaging import headers
from faceland_bench.imaging.image_file import VIDEO_TYPES

MAX_FRAMES = 1_000_000
_SKIPPED_RATHER_THAN_SOUGHT = 120
_WHITE_IS_ZERO, _INDEXED = 0, 3  # TIFF's photometric interpretations
_OPEN = threading.local()


def _stamp(path: str) -> tuple[str, int, int]:
    try:
        status = os.stat(path)
    except OSError as error:
        raise BenchError(f"cannot be read ({error.strerror}).") from error
    return os.path.abspath(path), status.st_size, status.st_mtime_ns


def _capture(path: str) -> cv2.VideoCapture:
    with open(path, "rb") as file:
        is_text = file.read(64).isascii() and b"\0" not in file.read(256)  # a playlist of addresses
    capture = cv2.VideoCapture() if is_text else cv2.VideoCapture(path, cv2.CAP_FFMPEG)
    if not capture.isOpened():
        raise BenchError("is not a readable video. Is it cut short?")
    width, height = (
        capture.get(side) for side in (cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT)
    )
    headers.check_pixels(int(width), int(height))
    capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 0)
    if (
        int(capture.get(cv2.CAP_PROP_CODEC_PIXEL_FORMAT)).to_bytes(4, "little", signed=True)
        == b"Y1\0\x10"
    ):
        capture.set(cv2.CAP_PROP_CONVERT_RGB, 0)  # 16-bit grey, which would be cut to 8
    return capture


@lru_cache(maxsize=256)
def _frame_times(stamp: tuple[str, int, int]) -> list[float]:
    """A video's header only estimates its frames, so they are counted."""
    capture, times = _capture(stamp[0]), list[float]()
    while len(times) <= MAX_FRAMES and capture.grab():
        times.append(capture.get(cv2.CAP_PROP_POS_MSEC))
    if len(times) + 2 < 0.9 * (stated := capture.get(cv2.CAP_PROP_FRAME_COUNT)) < MAX_FRAMES:
        warn(f"{stamp[0]}: has {len(times):,} readable frames of {stated:,.0f}. Is it cut short?")
    return times


class _Video:
    def __init__(self, path: str) -> None:
        self._stamp = _stamp(path)
        self._capture, self._grabbed = _capture(self._stamp[0]), -1

    def __len__(self) -> int:
        return len(_frame_times(self._stamp))

    def _seek(self, number: int) -> None:
        """Seeking goes by time, and can miss where the rate varies. Then it starts again."""
        times = _frame_times(self._stamp)
        self._capture.set(cv2.CAP_PROP_POS_FRAMES, number)
        landed = self._capture.grab() and self._capture.get(cv2.CAP_PROP_POS_MSEC)
        if number > 0 and [landed] == times[number : number + 1] != times[number - 1 : number]:
            self._grabbed = number
        else:
            self._capture, self._grabbed = _capture(self._stamp[0]), -1

    def __getitem__(self, number: int) -> NDArray[Any]:
        if not 0 <= number - self._grabbed <= _SKIPPED_RATHER_THAN_SOUGHT:
            self._seek(number)
        while self._grabbed < number:
            if not self._capture.grab():
                raise IndexError
            self._grabbed += 1
        frame = self._capture.retrieve()[1]
        return frame if frame.ndim == 2 else cv2.cvtColor(frame, cv2.COLOR_BGR2RGB)


class _Pages:
    def __init__(self, path: str) -> None:
        from tifffile import TiffFile

        self._file = TiffFile(path)
        weakref.finalize(self, self._file.close)

    def __len__(self) -> int:
        return len(self._file.pages)

    def __getitem__(self, number: int) -> NDArray[Any]:
        page: Any = self._file.pages[number]
        headers.check_pixels(page.size // page.samplesperpixel, 1)
        if page.shape != self._file.pages.first.shape:
            raise BenchError(f"its page {number + 1} has another size than the first.")
        if page.compression.name not in ("NONE", "PACKBITS", "ADOBE_DEFLATE", "DEFLATE"):
            with needs_extra("formats"):
                import_module("imagecodecs")
        pixels = page.asarray()
        if page.photometric == _INDEXED:
            return np.asarray(page.colormap.T[pixels] >> 8, np.uint8)
        if "S" not in page.axes:
            return np.asarray(
                ~pixels
                if page.photometric == _WHITE_IS_ZERO and pixels.dtype.kind == "u"
                else pixels
            )
        pixels = np.moveaxis(pixels, page.axes.index("S"), -1)
        return np.asarray(pixels[..., :3] if pixels.shape[2] > 2 else pixels[..., 0])


def _opened(path: str) -> _Video | _Pages | NDArray[Any]:
    if path.lower().endswith(VIDEO_TYPES):
        return _Video(path)
    if path.lower().endswith(".npy"):
        return np.lib.format.open_memmap(path, mode="r")
    from tifffile import TiffFile, memmap

    with TiffFile(path) as file:
        if not (file.is_imagej and file.series[0].is_truncated):
            return _Pages(path)
        page = file.pages.first.shape
    return np.asarray(memmap(path, mode="r")).reshape(-1, *page)


def is_stack(array: NDArray[Any]) -> bool:
    return array.ndim in (3, 4) and min(array.shape[:3]) > 1 and array.shape[2] > 4


def frame_count(path: str) -> int | None:
    """None for a file that is one image."""
    name = path.lower()
    if name.endswith((".tif", ".tiff")):
        if not headers.header(path).has_more_pages:
            return None
    elif not name.endswith((*VIDEO_TYPES, ".npy")):
        return None
    with parsing("video or stack"):
        frames = _opened(path)
        if isinstance(frames, np.ndarray) and not is_stack(frames):
            return None
        if isinstance(frames, np.ndarray) and frames.shape[2] < min(32, *frames.shape[:2]):
            raise BenchError(f"has the shape {frames.shape}. Save it as (frames, height, width).")
        if not 0 < len(frames) <= MAX_FRAMES:
            raise BenchError(f"is a video or stack with no frames, or over {MAX_FRAMES:,}.")
        return len(frames)


def frame_rate(path: str) -> float | None:
    """A video's frames a second, if it states a likely number."""
    rate = _capture(path).get(cv2.CAP_PROP_FPS) if path.lower().endswith(VIDEO_TYPES) else 0
    return round(rate, 2) if 0.1 <= rate <= 500 else None


def read_frame(path: str, number: int) -> NDArray[Any]:
    """Grey or RGB. Frames count from 0."""
    key = (os.getpid(), _stamp(path))  # a forked process must not share an open file
    with parsing("video or stack"):
        if getattr(_OPEN, "key", None) != key:
            _OPEN.frames, _OPEN.key = _opened(path), key
        try:
            return np.array(_OPEN.frames[number])
        except (IndexError, EOFError) as error:
            raise BenchError(f"has no frame {number}.") from error
