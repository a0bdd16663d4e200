"""Copies of the input with the faces drawn on: a picture for an image, a video for a recording."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from faceland_bench.datasets.importers.common import recordings_in
from faceland_bench.entrants.detector import Face
from faceland_bench.errors import BenchError
from faceland_bench.imaging import decoding, drawing, recordings
from faceland_bench.imaging.drawing import Picture
from faceland_bench.inference.frames import Frame
from faceland_bench.inference.guarding import OVERLAYS
from faceland_bench.outputs import Guard

_CODECS = {".mp4": "mp4v", ".avi": "MJPG"}
_PICTURES = (".png", ".jpg", ".jpeg")
_LEAST_WIDTH = 480
_USUAL_RATE = 9
"""Frames a second, for a stack, which does not say. Most small thermal cameras give this."""


def _shown_range(pixels: NDArray[Any], faces: list[Face]) -> NDArray[Any]:
    """Something small and very hot must not make the faces dark."""
    low, high = np.quantile(pixels[::3, ::3], [0.002, 0.95], method="nearest")
    for left, top, right, bottom in (np.clip(face.box, 0, None).astype(int) for face in faces):
        high = pixels[top:bottom, left:right].max(initial=high)
    return np.array([low, high if faces else pixels.max()])


def drawn(frame: Frame) -> Picture:
    """A small frame is enlarged, so that the points do not cover the face."""
    assert frame.pixels is not None
    zoom = -(-_LEAST_WIDTH // max(frame.pixels.shape))
    grey = drawing.canvas(frame.pixels.clip(*_shown_range(frame.pixels, frame.faces)))
    picture = np.asarray(cv2.resize(grey, None, fx=zoom, fy=zoom), np.uint8)
    for place, face in enumerate(frame.faces):
        box = np.multiply(face.box, zoom)
        drawing.outline(picture, box[None], drawing.BLUE)
        if face.points is not None:
            radius = float(np.clip((box[3] - box[1]) / 90, 0.5, 3))
            drawing.mark(picture, (np.add(face.points, 0.5)) * zoom - 0.5, drawing.ORANGE, radius)
        label = f"{face.score:.2f}" + (f" #{frame.tracks[place]}" if frame.tracks else "")
        corner = (round(box[0]), max(12, round(box[1]) - 4))
        cv2.putText(picture, label, corner, 0, 0.4, drawing.BLUE, 1, cv2.LINE_AA)
    return picture


def _own_name(frame: Frame) -> str:
    if frame.recording is None:
        return drawing.overlay_name(frame.name)
    return drawing.overlay_name(frame.recording, drawing.VIDEO_OVERLAY)


class OverlayWriter:
    """Writes into a folder, or else the one file that `only` names."""

    def __init__(self, folder: Path, only: str | None) -> None:
        self._folder, self._only = folder, only
        self._video: cv2.VideoWriter | None = None
        self._path: Path | None = None

    def add(self, frame: Frame) -> None:
        path, picture = self._folder / (self._only or _own_name(frame)), drawn(frame)
        if frame.recording is None:
            decoding.write_image(path, picture)
            return
        if path != self._path or self._video is None:
            self._video = self._start(path, frame, picture)
        self._video.write(cv2.resize(picture[..., ::-1], self._size))

    def _start(self, path: Path, frame: Frame, picture: Picture) -> cv2.VideoWriter:
        self.close()
        path.parent.mkdir(parents=True, exist_ok=True)
        self._path, self._size = path, [side + side % 2 for side in picture.shape[1::-1]]
        rate = recordings.frame_rate(frame.file.path) or _USUAL_RATE
        codec = cv2.VideoWriter.fourcc(*_CODECS[path.suffix.lower()])
        video = cv2.VideoWriter(str(path), cv2.CAP_FFMPEG, codec, rate, self._size)
        if not video.isOpened():
            raise BenchError(f"OpenCV cannot write a {path.suffix} video of {self._size} here.")
        return video

    def close(self) -> None:
        if self._video is not None:
            self._video.release()


def planned(target: Path, frames: Iterable[Frame]) -> list[Path]:
    """The files that will be written. A target with a picture's or a video's extension is one."""
    names, kind = list(dict.fromkeys(map(_own_name, frames))), target.suffix.lower()
    if not recordings_in([target.name]):
        return [target / name for name in names]
    if len(names) > 1:
        raise BenchError(
            f"{target}: the input gives {len(names):,} overlays, so name a folder. One file can "
            "hold only one recording, or with --sequence a folder of still images."
        )
    fitting = _PICTURES if names[0].endswith(drawing.OVERLAY) else tuple(_CODECS)
    if kind not in fitting:
        raise BenchError(f"{target}: name this input's overlay {' or '.join(fitting)}.")
    return [target]


@contextmanager
def writing(target: Path, is_one_file: bool, guard: Guard) -> Iterator[OverlayWriter]:
    with (guard.file if is_one_file else guard.folder)(target, OVERLAYS) as scratch:
        writer = (
            OverlayWriter(scratch.parent, scratch.name)
            if is_one_file
            else OverlayWriter(scratch, None)
        )
        try:
            yield writer
        finally:
            writer.close()
