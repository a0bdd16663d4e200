"""`fbench detect`: the faces in an image, a folder, a stack or a video."""

import itertools
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray

from faceland_bench import files, threads
from faceland_bench.datasets.new_images import NewImages
from faceland_bench.entrants.detector import Detector, Face
from faceland_bench.entrants.interface import Monitor
from faceland_bench.errors import BenchError, located
from faceland_bench.imaging import decoding, palettes, recordings
from faceland_bench.imaging.image_file import ImageFile
from faceland_bench.inference import detectors, overlays
from faceland_bench.inference.face_table import FaceTableWriter
from faceland_bench.inference.frames import Frame, frames_in
from faceland_bench.inference.guarding import OVERLAYS, PREDICTIONS, guard_for
from faceland_bench.inference.regions import REGIONS, region_means
from faceland_bench.inference.tracking import Tracker
from faceland_bench.protocol import leaks

MIN_SCORE = 0.7


def _search(detector: Detector, image: NDArray[Any], min_score: float) -> list[Face]:
    if not 0 <= min_score <= 1:
        raise BenchError(f"the least score is a fraction, such as 0.5. Found {min_score:g}.")
    faces = (face for face in detector.detect(image, min_score) if face.score >= min_score)
    return sorted(faces, key=lambda face: -face.score)


def detect(
    image: files.PathLike | ArrayLike,
    *,
    min_score: float = MIN_SCORE,
    model: files.PathLike | None = None,
    palette: files.PathLike | None = None,
    entrant: str | None = None,
) -> list[Face]:
    """Find the faces in one thermal image, with the bundled model.

    Parameters
    ----------
    image : path or array
        A file, or a (height, width) array of any depth. False colour is (height, width, 3) RGB.
    min_score : float
        Faces with a lower score are left out.
    model : path, optional
        The folder of a detector that `run` trained, in place of the bundled one.
    palette : str or path, optional
        The false-colour palette, by its name or as a file, if it is not recognised.
    entrant : str, optional
        `module:Class` of your own detector, which allows its code to load.

    Returns
    -------
    list of Face
        Best first. Each has a `box`, a `score`, 68 `points` in iBUG's order, each point's
        expected `error`, and the head's `yaw` and `pitch`.

    Examples
    --------
    >>> from faceland_bench.demo import SCENE
    >>> faces = detect(SCENE)
    >>> len(faces), faces[0].points.shape, faces[0].error.shape
    (3, (68, 2), (68,))
    >>> detect(np.zeros((120, 160)))
    []
    """
    named = "" if palette is None else palettes.checked(palette)
    if isinstance(image, str | os.PathLike):
        with located(path := os.fspath(image)):
            if os.path.isdir(path) or (os.path.isfile(path) and recordings.frame_count(path)):
                raise BenchError("has many frames. Use detect_frames, or pass one as an array.")
        pixels = decoding.read_image(ImageFile(path, None, named))
    else:
        pixels = decoding.from_array(image, palette=named)
    return _search(detectors.load(model, entrant).detector, pixels, min_score)


def _tracked(frames: Iterable[Frame]) -> Iterator[Frame]:
    """No two tracks of one output have the same number."""
    numbers = itertools.count(1)
    for _, own in itertools.groupby(frames, lambda frame: frame.recording):
        tracker = Tracker(numbers)
        for frame in own:
            if frame.number is not None:
                frame.tracks = tracker.update(frame.number, frame.faces)
            yield frame


def detect_frames(
    source: files.PathLike,
    output: files.PathLike,
    *,
    min_score: float = MIN_SCORE,
    overlay: files.PathLike | None = None,
    regions: bool = False,
    sequence: bool = False,
    model: files.PathLike | None = None,
    palette: files.PathLike | None = None,
    entrant: str | None = None,
    overwrite: bool = False,
    monitor: Monitor | None = None,
) -> int:
    """Find and track the faces in many frames, and write a row for each, as `fbench detect` does.

    Parameters
    ----------
    source : path
        An image, a stack, a video, a folder of those, a manifest or an imported dataset's name.
    output : path
        The `.csv` file. It is a valid submission.
    min_score : float
        Faces with a lower score are left out.
    overlay : path, optional
        A folder for copies of the input with the faces drawn on. For one image or one recording
        it may be a `.png`, `.jpg`, `.mp4` or `.avi` file.
    regions : bool
        Add the mean of the nose tip, nostrils, inner eye corners, forehead and cheeks, in the
        file's own units.
    sequence : bool
        Take a folder's images as the frames of one recording, in the order of their names.
    model : path, optional
        The folder of a detector that `run` trained, in place of the bundled one.
    palette : str or path, optional
        The false-colour palette, by its name or as a file, if it is not recognised.
    entrant : str, optional
        `module:Class` of your own detector, which allows its code to load.
    overwrite : bool
        Replace another kind of output of fbench.
    monitor : Monitor, optional
        Receives the progress.

    Returns
    -------
    int
        The number of faces.

    Examples
    --------
    >>> from faceland_bench.demo import SCENE
    >>> detect_frames(SCENE, "faces.csv", overlay="drawn.png", regions=True)
    3
    """
    if not isinstance(source, str | os.PathLike):
        raise BenchError("expected a path. For an array, use detect.")
    if Path(output).suffix.lower() != ".csv":
        raise BenchError(f"{output}: name the output .csv.")
    guard, monitor = guard_for(model, overwrite), monitor or Monitor()
    with guard.reading():
        loaded, given = detectors.load(model, entrant), NewImages(source, None, palette)
    detector, manifest = loaded.detector, given.manifest
    if regions and detector.point_count != 68:
        raise BenchError("--regions needs a detector that gives iBUG's 68 points.")
    guard.inputs.update(filter(None, manifest.path_texts))
    guard.check([output], PREDICTIONS)
    name = (Path(source).resolve().stem or "frames") if sequence else None
    pictures = [] if overlay is None else overlays.planned(Path(overlay), frames_in(given, name))
    guard.check(pictures, OVERLAYS)

    def examined(frame: Frame) -> Frame:
        frame.faces = _search(detector, pixels := frame.decode(), min_score)
        frame.regions = [region_means(pixels, face) for face in frame.faces if regions]
        return frame

    about = msgspec.structs.replace(loaded.declared, scheme=detector.point_count or None)
    is_known = (
        leaks.recognised(manifest, about.seen) if about.seen else np.zeros(len(manifest), bool)
    )
    spread = threads.streamed if detector.is_thread_safe else map
    total = len(np.unique(manifest.image_numbers))
    with ExitStack() as stack:
        file = stack.enter_context(stack.enter_context(guard.file(output, PREDICTIONS)).open("wb"))
        table = FaceTableWriter(
            file, detector.point_count, list(REGIONS) if regions else [], about, is_known
        )
        writers: list[FaceTableWriter | overlays.OverlayWriter] = [table]
        if overlay is not None:
            is_one_file = pictures == [Path(overlay)]
            writers.append(stack.enter_context(overlays.writing(Path(overlay), is_one_file, guard)))
        frames = spread(examined, map(Frame.fetch, frames_in(given, name)))
        for done, frame in enumerate(_tracked(frames), 1):
            for writer in writers:
                writer.add(frame)
            monitor.step(done, total)
        table.flush()
    return table.count
