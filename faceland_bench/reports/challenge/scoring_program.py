"""What Codabench runs for each submission."""

import json
import sys
from pathlib import Path

from faceland_bench.errors import BenchError
from faceland_bench.reports import pages
from faceland_bench.reports.challenge import tables
from faceland_bench.reports.challenge.judging import Judge
from faceland_bench.reports.challenge.names import FEEDBACK, FINAL


def main(inputs: Path, output: Path) -> None:
    """`inputs` has the submission in `res` and one part's reference data in `ref`."""
    reference = inputs / "ref"
    part = FINAL if (reference / f"{FINAL}.toml").is_file() else FEEDBACK
    try:
        verdict = Judge(reference, part).judge(inputs / "res", "Your submission")
    except BenchError as error:
        sys.exit(f"Error: {str(error).removeprefix('res/').removeprefix('res: ')}")
    if verdict.result.unranked:
        sys.exit(f"Error: this cannot be ranked, since {verdict.result.unranked}.")
    table = tables.of_one(verdict)
    print(table.render())
    output.mkdir(parents=True, exist_ok=True)
    scores = {key: figure.value for key, figure in verdict.figures.items()}
    (output / "scores.json").write_text(json.dumps(scores))
    page = pages.render("codabench-results.html", root=None, title=table.title, table=table)
    (output / "detailed_results.html").write_text(page, encoding="utf-8")
