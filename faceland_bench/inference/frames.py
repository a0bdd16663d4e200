"""The frames of a command's input, one after another, with what was found in each."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from faceland_bench.datasets.new_images import NewImages
from faceland_bench.entrants.detector import Face
from faceland_bench.errors import located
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

    def fetch(self) -> "Frame":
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
    """Each image once. With the name of a `sequence`, still images are its frames."""
    manifest, stills = given.manifest, 0
    rows = given.rows[manifest.image_numbers[given.rows] == given.rows]
    for row, file in zip(rows.tolist(), manifest.paths(rows), strict=True):
        name = manifest.images[row]
        if file.frame is not None:
            yield Frame(name, file, row, name.rpartition("/")[0] or name, file.frame)
        else:
            yield Frame(name, file, row, sequence, None if sequence is None else stills)
            stills += 1
