"""SF-TL54, as `sftl.zip` or as the authors' Drive folder unpacks. False colour is left out.

Only thermal frames are labelled. A visible frame takes the points of the thermal frame of the
same subject, trial and position, to which it is approximately aligned.
"""

from pathlib import Path
from typing import Any

from faceland_bench import files
from faceland_bench.datasets.dataset import Dataset, Imported, ImportOptions
from faceland_bench.datasets.importers import common
from faceland_bench.errors import BenchError, located
from faceland_bench.formats.json_files import read_bytes
from faceland_bench.formats.json_text import decode
from faceland_bench.formats.submission import stack

_REGIONS = (
    "chin", "left_eyebrow", "right_eyebrow", "nose_bridge", "nose_tip", "left_eye", "right_eye",
    *(f"lip_p{number}" for number in range(1, 7)),
)  # fmt: skip
_FRAME = r"(?:^|/)(train|val|test)/(?:[^/]+/)?((\d+)_(\d+)_\d+_(\d+)_[\d_]*?([13]))\.\w+$"


def _labels(source: Path, names: list[str]) -> dict[str, Any]:
    """Points by the path, real or not, of the file that they belong to."""
    labels = {}
    for name in names:
        with located(source / name):
            try:
                if name.endswith("labels.jsonl"):
                    for line in filter(bytes.strip, read_bytes(source / name).splitlines()):
                        record = decode(line)
                        image = name.removesuffix("labels.jsonl") + record["image"]
                        labels[image] = [point for key in _REGIONS for point in record[key]]
                elif name.endswith(".json") and "json/" in name:
                    shapes = decode(read_bytes(source / name))["shapes"]
                    labels[name] = [p for s in shapes if s["label"] != "face" for p in s["points"]]
            except (KeyError, TypeError) as error:
                raise BenchError(f"is not an SF-TL54 label file ({error!r}).") from error
    return labels


def read(source: Path, options: ImportOptions) -> Imported:
    names = [name for name in files.walk(source) if "/iron/" not in f"/{name}"]
    frames_only = (name for name, _ in common.found(r"(^|/)images/[^/]+$", names))
    pictures = dict(common.found(_FRAME, common.images_in(frames_only)))
    paths = {match[2]: name for name, match in pictures.items()}
    labels = _labels(source, names)
    thermal = {m[2]: (m, labels[n]) for n, m in common.found(_FRAME, labels) if m[6] == "1"}
    poses = {match.group(3, 4, 5): points for match, points in thermal.values()}
    visible = {m[2]: (m, poses.get(m.group(3, 4, 5))) for m in pictures.values() if m[6] == "3"}
    frames = thermal | visible
    rows = [
        {
            "id": key,
            "subject": match[3],
            "modality": "thermal" if match[6] == "1" else "visible",
            "path": paths.get(key, ""),
            "split": match[1].lower(),
            "trial": match[4],
            "position": match[5],
        }
        for key, (match, _) in frames.items()
    ]
    points = stack(list(frames), [shape for _, shape in frames.values()])
    if thermal and points.shape[1:] != (54, 2):
        raise BenchError(f"expected 54 points a face, found {points.shape[1:]}.")
    looked_for = "gray/test/labels.jsonl or gray/test/json"
    manifest = common.from_rows(source, rows if thermal else [], looked_for, points)
    common.expect("labelled thermal images", 2556, len(thermal))
    return Imported(manifest)


DATASET = Dataset(
    "SF-TL54 (Kuzdeuov et al. 2022)",
    "Download it as github.com/IS2AI/thermal-facial-landmarks-detection describes.",
    read,
)
