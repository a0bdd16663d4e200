"""`fbench demo`: the entrants that need no torch, and example submissions, on the synthetic set."""

from pathlib import Path

from faceland_bench import files
from faceland_bench.datasets import store
from faceland_bench.datasets.synthetic.generate import ANNOTATIONS
from faceland_bench.protocol import catalogue
from faceland_bench.reports.site import leaderboard
from faceland_bench.running.runner import run
from faceland_bench.scoring.api import score
from faceland_bench.scoring.result import Result

EXAMPLES = catalogue.FOLDER / "demo"
"""Stored outputs of the bundled networks, as `<protocol>.<entrant>.<extension>`."""
_LIVE = {"mean-shape": "demo-landmarks", "pixels": "demo-recognition", "hog": "demo-recognition"}


def demo(output: files.PathLike) -> tuple[list[Result], Path]:
    """Write `output/runs` and `output/site`. Returns the results and the site's index page."""
    runs = Path(output, "runs")
    marks = {
        "demo-landmarks": store.locate("demo").with_name(ANNOTATIONS),
        "demo-recognition": None,
    }
    results = [
        run(name, protocol, runs, annotations=marks[protocol]) for name, protocol in _LIVE.items()
    ]
    for example in sorted(EXAMPLES.glob("demo-*")):
        protocol, name, _ = example.name.split(".")
        copy = (
            runs
            / protocol
            / name
            / ("preds.json" if example.suffix == ".json" else "embeddings.npz")
        )
        files.write(copy, files.read_bytes(example))
        results.append(result := score(copy, protocol, annotations=marks[protocol]))
        result.save(copy.with_name("result.json"))
    scored = [result for result in results if result]
    return scored, leaderboard(scored, Path(output, "site"))
