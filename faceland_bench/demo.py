"""`fbench demo`: the bundled model on a rendered frame, and a board on the synthetic set."""

import shutil
from pathlib import Path

from faceland_bench import files, tasks
from faceland_bench.api.scoring import score
from faceland_bench.datasets import store
from faceland_bench.datasets.synthetic.generate import ANNOTATIONS
from faceland_bench.inference.detecting import detect_frames
from faceland_bench.outputs import Guard
from faceland_bench.protocol import catalogue
from faceland_bench.reports.site import leaderboard
from faceland_bench.runs import runner
from faceland_bench.runs.seed_folders import RESULT
from faceland_bench.scoring.result import Result

EXAMPLES = catalogue.FOLDER / "demo"
"""Stored outputs of the bundled networks, as `<protocol>.<entrant>.<extension>`."""
SCENE = EXAMPLES / "scene.png"
"""A rendered thermal frame with three people, for the bundled model."""
_LIVE = {"mean-shape": "demo-landmarks", "pixels": "demo-recognition", "hog": "demo-recognition"}


def _scored_example(example: Path, runs: Path, annotations: Path | None, guard: Guard) -> Result:
    protocol, name, _ = example.name.split(".")
    folder, result = runs / protocol / name, score(example, protocol, annotations=annotations)
    runner.adopt_scored(folder, guard)
    with guard.folder(
        folder, f"an example of the demo ({result.provenance.submission_sha256[:10]})"
    ) as scratch:
        shutil.copyfile(example, scratch / tasks.get(result.task).model_io().submission_name)
        files.write(scratch / RESULT, result.to_json())
    return result


def detect_in_scene(output: files.PathLike, overwrite: bool = False) -> tuple[int, Path]:
    """Write `output/faces.csv`. Returns the number of faces and the picture of them."""
    table, picture = Path(output, "faces.csv"), Path(output, "faces.png")
    return detect_frames(SCENE, table, overlay=picture, regions=True, overwrite=overwrite), picture


def demo(output: files.PathLike, overwrite: bool = False) -> tuple[list[Result], Path]:
    """Write `output/runs` and `output/site`. Returns the results and the site's index page."""
    runs = Path(output, "runs")
    marks = {
        "demo-landmarks": store.locate("demo").with_name(ANNOTATIONS),
        "demo-recognition": None,
    }
    results = [
        runner.run(name, protocol, runs, annotations=marks[protocol], overwrite=overwrite)
        for name, protocol in _LIVE.items()
    ]
    for example in sorted(EXAMPLES.glob("demo-*")):
        annotations = marks[example.name.partition(".")[0]]
        results.append(_scored_example(example, runs, annotations, Guard(overwrite)))
    scored = [result for result in results if result]
    return scored, leaderboard(scored, Path(output, "site"), overwrite=overwrite)
