"""Writing `faces.csv` a part at a time, so that a long video takes no more memory than a short."""

import re
from collections.abc import Sequence
from typing import Any, BinaryIO

import msgspec
import numpy as np
import polars as pl

from faceland_bench.datasets.manifest import FACE_NUMBER
from faceland_bench.errors import BenchError
from faceland_bench.formats.csv_files import with_declarations
from faceland_bench.formats.face_tables import FACE_COLUMNS
from faceland_bench.formats.submission import Declared
from faceland_bench.inference.frames import Frame
from faceland_bench.metrics.arrays import Mask
from faceland_bench.protocol import leaks

_ROWS_AT_ONCE = 500
_LABELS = {"id": pl.String, "image": pl.String, "frame": pl.Int64, "track": pl.Int64}


class FaceTableWriter:
    """`is_known` says of each row of the input's manifest whether the model was trained on it."""

    def __init__(
        self, file: BinaryIO, points: int, regions: Sequence[str], about: Declared, is_known: Mask
    ) -> None:
        self._file, self._points, self._about, self._is_known = file, points, about, is_known
        self._names = ["score", *FACE_COLUMNS, *(f"{a}{n}" for n in range(points) for a in "xy")]
        if points:
            self._names += [*(f"error{n}" for n in range(points)), "yaw", "pitch"]
        self._names += regions
        self._labels: list[tuple[Any, ...]] = []
        self._numbers: list[Any] = []
        self._marks, self._has_header = list(about.seen), False
        self.count = 0

    def add(self, frame: Frame) -> None:
        for place, face in enumerate(frame.faces):
            is_numbered = len(frame.faces) > 1 or re.search(FACE_NUMBER, frame.name)
            name = f"{frame.name}#{place + 1}" if is_numbered else frame.name
            track = frame.tracks[place] if frame.tracks else None
            parts: list[Any] = [[round(face.score, 5)], np.round(face.box, 2)]
            if self._points:
                if np.array(face.points).shape != (self._points, 2):
                    raise BenchError(f"expected {self._points} points, the detector's point_count.")
                error = np.full(self._points, np.nan) if face.error is None else face.error
                angles = np.array([face.yaw, face.pitch], float).round(1)
                parts += [np.ravel(np.array(face.points)).round(2), np.round(error, 2), angles]
            if frame.regions:
                parts.append([float(f"{mean:.7g}") for mean in frame.regions[place].values()])
            self._labels.append((name, frame.name, frame.number, track))
            self._numbers.append(np.concatenate(parts))
            if self._is_known[frame.row]:
                self._marks += leaks.id_marks([name])
        self.count += len(frame.faces)
        if len(self._labels) >= _ROWS_AT_ONCE:
            self.flush()

    def flush(self) -> None:
        numbers = np.reshape(self._numbers, (len(self._labels), len(self._names)))
        table = pl.DataFrame(self._labels, _LABELS, orient="row")
        table = table.hstack(pl.DataFrame(numbers, self._names, orient="row").fill_nan(None))
        about = msgspec.structs.replace(self._about, seen=self._marks)
        table = with_declarations(table, about, leaks.id_marks(table["id"] if about.seen else ()))
        if not self._about.seen:
            table = table.drop("trained_on_fold", "seen")
        table.write_csv(self._file, include_header=not self._has_header)
        self._labels, self._numbers, self._marks, self._has_header = [], [], [], True
