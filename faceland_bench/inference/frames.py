"""The frames of a command's input, one after another, with what was found in each."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from faceland_bench.datasets.new_images import NewImages
from faceland_bench.entrants.detector import Face
from faceland_bench.errors import located
from faceland_bench.formats.point_files import stem
from faceland_bench.imaging import decoding, recordings
from faceland_bench.imaging.image_file import ImageFile


@dataclass
class Frame:
    name: str
    file: ImageFile
    row: int
    """In the input's manifest."""
    recording: str | None
    """The name of the video, stack or sequence that it is part of."""
    number: int | None
    pixels: NDArray[Any] | None = None
    faces: list[Face] = field(default_factory=list)
    tracks: list[int] = field(default_factory=list)
    regions: list[dict[str, float]] = field(default_factory=list)

    def fetch(self) -> Frame:
        """A video must be read in order and by one thread, so this is apart from `decode`."""
        if self.file.frame is not None:
            with located(self.file.path):
                self.pixels = recordings.read_frame(self.file.path, self.file.frame)
        return self

    def decode(self) -> NDArray[Any]:
        if self.pixels is None:
            self.pixels = decoding.read_image(self.file)
        else:
            with located(f"{self.file.path}, frame {self.file.frame}"):
                self.pixels = decoding.from_array(self.pixels, palette=self.file.palette)
        return self.pixels


def frames_in(given: NewImages, sequence: str | None) -> Iterator[Frame]:
    """Each image once, and each recording whole and in order.

    With the name of a `sequence`, the still images are its frames.
    """
    manifest, by_file = given.manifest, defaultdict(list)
    rows = given.rows[manifest.image_numbers[given.rows] == given.rows]
    for row, file in zip(rows.tolist(), manifest.paths(rows), strict=True):
        by_file[sequence if sequence and file.frame is None else file.path].append(row)
    for own in by_file.values():
        own.sort(key=lambda row: manifest.image_files[row].frame or 0)
        for place, row in enumerate(own):
            name, file = manifest.images[row], manifest.image_files[row]
            if file.frame is not None:
                yield Frame(name, file, row, stem(manifest.column("path")[row]), file.frame)
            else:
                yield Frame(name, file, row, sequence, place if sequence else None)
