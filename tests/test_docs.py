"""The manual is true: its commands run and its links lead somewhere."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ROOT

import faceland_bench as fb
from faceland_bench import tasks
from faceland_bench.datasets.importers import puj

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return "\n".join(re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text()))


@pytest.mark.parametrize(
    ("page", "language"),
    [(page, kind) for page in PAGES for kind in ("sh", "python") if blocks(page, kind)],
    ids=lambda value: getattr(value, "name", value),
)
def test_examples_run(page, language):
    shell = ["bash", "-e"] if language == "sh" else [sys.executable]
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(
        [*shell, "-c", blocks(page, language)],
        capture_output=True,
        text=True,
        env=os.environ | path,
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            titles = re.findall(r"(?m)^#+ (.*)", target.read_text())
            assert anchor in [title.strip("`").lower().replace(" ", "-") for title in titles]


def test_the_example_entrant_is_the_documented_one():
    code = (ROOT / "examples/nearest.py").read_text().split("\n", 2)[2]
    assert code == blocks(ROOT / "docs/entrants.md", "python")


@pytest.mark.parametrize("task", ["landmarks", "recognition", "detection"])
def test_the_manual_has_each_tasks_table(task):
    assert any(tasks.get(task).metrics.markdown() in page.read_text("utf-8") for page in PAGES)


def test_the_board_is_built_from_the_results():
    fb.leaderboard(ROOT / "results/puj-landmarks", "board", rescore=True, data=puj.LABELS)
    fb.leaderboard(ROOT / "results", "board")
    assert "self-reported" not in Path("board/tables/puj-landmarks-outside-data.csv").read_text()
    entries = len(list((ROOT / "results").rglob("result.json")))
    assert len(list(Path("board/results").glob("*.json"))) == entries


def test_the_demo_needs_no_torch():
    script = (
        "import sys; sys.modules['torch'] = None\n"
        "from faceland_bench.cli.main import main\n"
        "main(sys.argv[1:])"
    )
    demo, run = (
        subprocess.run(
            [sys.executable, "-c", script, *command.split()], capture_output=True, text=True
        )
        for command in ("demo", "run dan -p demo-landmarks -o runs")
    )
    assert demo.stdout.index("dan-smoke") < demo.stdout.index("mean-shape (floor)")
    assert "SYNTHETIC" in demo.stdout and Path("fbench-demo/site/index.html").exists()
    assert "found 3 faces" in demo.stdout and Path("fbench-demo/faces.png").exists()
    assert 'pip install ".[baselines]"' in run.stderr and "Traceback" not in run.stderr


def test_shell_completion():
    words = {
        "_FBENCH_COMPLETE": "bash_complete",
        "COMP_WORDS": "fbench score a -p casia",
        "COMP_CWORD": "4",
    }
    done = subprocess.run(
        [sys.executable, "-m", "faceland_bench"],
        capture_output=True,
        text=True,
        env=os.environ | words,
    )
    assert done.stdout.split() == ["plain,casia-nir-vis", "plain,casia-nir-vis-dev"]
