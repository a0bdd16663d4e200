"""Another package adds a dataset, a task and an entrant, and the package never asks for them."""

import ast
import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, write
from lab import LAB

import faceland_bench as fb
from faceland_bench.formats.reading import VECTORS, read_submission
from faceland_bench.imaging import decoding
from faceland_bench.scoring.options import ScoreOptions
from faceland_bench.tasks import MeanEvaluation, MetricInfo, MetricTable, open_benchmark

EXAMPLE = ROOT / "examples/glasses"
PROTOCOL = EXAMPLE / "glasses.toml"


@pytest.fixture
def command(tmp_path):
    """fbench in a process that has the example package installed."""
    groups = tomllib.loads((EXAMPLE / "pyproject.toml").read_text())["project"]["entry-points"]
    lines = [f"[{group}]\n{k} = {v}\n" for group, own in groups.items() for k, v in own.items()]
    write("site-packages/glasses-1.0.dist-info/entry_points.txt", "".join(lines))
    write("site-packages/glasses-1.0.dist-info/METADATA", "Name: glasses\nVersion: 1.0\n")
    places = os.pathsep.join([str(EXAMPLE), str(tmp_path / "site-packages")])
    environment = os.environ | {"PYTHONPATH": places, "FBENCH_HOME": str(tmp_path / "home")}

    def call(*arguments):
        line = [sys.executable, "-m", "faceland_bench", *map(str, arguments)]
        done = subprocess.run(line, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return call


def test_a_task_and_a_dataset_from_outside(command):
    answers = {}
    for subject in range(8):
        for glasses, warmth in (("yes", 20), ("no", 220)):
            image = np.random.default_rng([subject, warmth]).integers(100, 140, (32, 32), np.uint8)
            image[8:16] = warmth
            decoding.write_image(f"images/s{subject}_{glasses}.png", image)
            answers[f"s{subject}_{glasses}"] = [0.9]
    answers["s0_no"], answers["s1_no"], answers["s2_yes"] = [0.1], [0.1], None
    command("data", "import", "glasses", "images")
    assert "glasses" in command("data", "list")
    command("export", PROTOCOL, "-o", "lists")
    train, test = (Path(f"lists/fold-1/{role}.csv").read_text() for role in ("train", "test"))
    assert ",yes" in train and ",yes" not in test
    entry = write("hopeful.json", {"training_data": "none", "predictions": answers})
    assert "Right" in command("score", entry, "-p", PROTOCOL, "-o", "a.json", "--report", "a.html")
    result = fb.Result.load("a.json")
    assert (result["right"], result.counts["missing"]) == (100 * 9 / 16, 1)
    assert result.metrics["right"].ci[0] < result["right"] < result.metrics["right"].ci[1]

    command("run", "cold-eyes", "-p", PROTOCOL, "-o", "runs")
    compared = json.loads(command("compare", "runs", "a.json", "--format", "json"))
    assert compared["differences"][0]["difference"] == 100 * 7 / 16
    command("leaderboard", "a.json", "runs", "-o", "site", "--protocol", PROTOCOL, "--rescore")
    board = Path("site/glasses.html").read_text("utf-8")
    assert "cold-eyes" in board and "hopeful" in board and "share of right answers" in board


def test_nothing_outside_the_tasks_asks_which_task_it_has():
    package, found = ROOT / "faceland_bench", []
    for path in set(package.rglob("*.py")) - set(package.glob("tasks/**/*.py")):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Compare | ast.ImportFrom):
                code = ast.unparse(node)
                if "task" in code and ("landmarks" in code or "recognition" in code):
                    found.append(f"{path.name}: {code}")
    assert found == []


def test_a_metric_in_a_unit_of_its_own_is_not_scaled(lab):
    class Ages(MeanEvaluation):
        task = "landmarks"  # borrowed, for the protocol's sake
        metrics = MetricTable([MetricInfo("mae", "MAE", False, "Error.", "years", is_mean=True)])

        def sample_values(self, subset, predicted):
            return {"mae": abs(predicted[:, 0] - 30)}

    ages = read_submission({row["id"]: [45] for row in lab}, VECTORS)
    result = Ages(ages, open_benchmark(LAB), ScoreOptions()).result()
    assert (result["mae"], *result.metrics["mae"].ci) == pytest.approx((15, 15, 15))
