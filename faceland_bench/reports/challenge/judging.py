"""Scoring a participant's submission, so that what they are told gives no label away.

A submission is first checked against the public list alone, and every message comes from that
check. It is then scored on one part of the labels, and only its main figures are passed on.
"""

import os
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from faceland_bench import files, tasks
from faceland_bench.datasets.image_sizes import image_sizes
from faceland_bench.errors import BenchError, BenchWarning, located, some
from faceland_bench.formats import containers
from faceland_bench.formats.options import ReadOptions
from faceland_bench.formats.reading import read_submission
from faceland_bench.formats.submission import Submission
from faceland_bench.protocol import leaks
from faceland_bench.scoring.evaluation import Checked
from faceland_bench.scoring.options import ScoreOptions
from faceland_bench.scoring.result import NOT_RANKED, Metric, Result

CHECK, LABELS = "check.toml", "manifest.csv"
"""In the private folder: the public protocol again, and the labels of both parts."""
DIGITS = 2
_BESIDE = ("metadata", "metadata.yaml", "readme.txt", "ids.txt")
_WHOLE = (".json", ".jsonl", ".csv", ".tsv", ".npz", ".npy", ".mat", ".parquet", ".xlsx", ".xml")
_OF_A_RUN = re.compile(r"(^|/)(fold-\d+/|result\.json$)|\+val/")
"""What `fbench run` keeps beside its submission, and its runs on validation subjects."""
_FEWEST_FILES = 10
"""A submission with a file for each image has at least so many."""
_LEAK = "its model was trained on some of the test images' subjects"


@dataclass(frozen=True)
class Verdict:
    result: Result
    """The whole result, which is for the organiser alone."""
    warnings: list[str]
    """Likely mistakes, as the predictions alone show them."""
    coverage: float
    """The percentage of all test images that have a prediction. One part's would tell its ids."""

    @property
    def figures(self) -> dict[str, Metric]:
        return public_figures(self.result)


def public_figures(result: Result) -> dict[str, Metric]:
    """The figures of a board, rounded, with first the one that it ranks by.

    If most predictions are missing there is only that one, which counts them as failures. A mean
    over the few others would come close to telling each one's error.
    """
    task = tasks.get(result.task)
    keys = [task.ranking_metric(result)]
    if 2 * result.counts["missing"] <= result.counts["expected"]:
        keys += board_metrics(result)
    found = {key: result.metrics[key] for key in keys}
    return {
        key: Metric(
            round(m.value, DIGITS),
            m.unit,
            None,
            m.ci and (round(m.ci[0], DIGITS), round(m.ci[1], DIGITS)),
        )
        for key, m in found.items()
        if m.value is not None
    }


def board_metrics(result: Result) -> list[str]:
    task = tasks.get(result.task)
    shown = (key for key in task.metrics.in_order(result.metrics) if task.metrics[key].on_board)
    return list(dict.fromkeys([task.ranking_metric(result), *shown]))


def is_beside_a_submission(name: str) -> bool:
    """Whether a file goes with a submission without being one, as a list of ids does."""
    name = name.rpartition("/")[2].lower()
    return name in _BESIDE or name.endswith(("_ids.txt", ".md"))


def _refuse_links(path: Path) -> None:
    """A link could lead to the labels."""
    below = (Path(at, name) for at, folders, names in os.walk(path) for name in (*folders, *names))
    if path.is_symlink() or any(item.is_symlink() for item in below):
        raise BenchError("holds a link. Submit the files themselves.")


@contextmanager
def _opened(path: Path) -> Iterator[Path]:
    """The one file of predictions in a folder or archive, or else the folder itself."""
    with located(path):
        _refuse_links(path)
    with containers.unpacked(path) as inner:
        names = files.walk(inner) if inner.is_dir() else []
        names = [n for n in names if not (is_beside_a_submission(n) or _OF_A_RUN.search(n))]
        whole = [name for name in names if name.lower().endswith(_WHOLE)]
        if inner.is_dir() and not names:
            raise BenchError(f"{path}: holds no predictions.")
        if len(whole) > 1 and len(names) < _FEWEST_FILES:
            raise BenchError(f"{path}: holds several submissions ({some(whole)}). Leave one in it.")
        is_single = len(names) == 1 or (len(whole) == 1 and len(names) < _FEWEST_FILES)
        yield inner / (whole or names)[0] if is_single else inner


class Judge:
    def __init__(self, private: Path, part: str) -> None:
        """`part` is "feedback" or "final"."""
        self.public = tasks.open_benchmark(private / CHECK)
        self.labelled = tasks.open_benchmark(private / f"{part}.toml")
        self.task = tasks.get(self.public.protocol.task)

    def _read(self, path: Path) -> Submission:
        reading = ReadOptions(true_sizes=lambda names: image_sizes(self.public.manifest, names))
        return read_submission(path, self.task.layout, reading)

    def scored(self, path: Path) -> Result:
        """With nothing hidden: for the organiser's own files."""
        return self._score(self._read(path), ScoreOptions(allow_missing=True))

    def _score(self, submission: Submission, options: ScoreOptions) -> Result:
        """The marks of what a model has seen could probe who is who, so they are left out."""
        parts = {fold: replace(rows, seen=()) for fold, rows in submission.parts.items()}
        declared = msgspec.structs.replace(submission.declared, seen=[])
        unmarked = replace(submission, parts=parts, declared=declared)
        return self.task.evaluation(unmarked, self.labelled, options).result()

    def judge(self, path: Path, name: str | None = None) -> Verdict:
        """A refusal is a BenchError whose message may be shown to anyone."""
        with warnings.catch_warnings(action="ignore", category=BenchWarning):
            submission, checked = self._checked(path)
            try:
                result = self._score(submission, ScoreOptions(name=name, allow_missing=True))
            except BenchError as error:
                raise BenchError(
                    f"{path.name}: passes the checks, but cannot be scored. Give one prediction "
                    "for each id, as template.json shows."
                ) from error
        for rows in submission.parts.values():
            if rows.seen and not set(rows.seen).isdisjoint(leaks.id_marks(rows.ids)):
                result.unranked = _LEAK
                result.notes.append(f"{NOT_RANKED}{_LEAK}.")
        mistakes = [f"Likely mistake: {line}" for line in checked.diagnosis]
        return Verdict(result, mistakes, 100 * (1 - checked.missing / checked.images))

    def _checked(self, path: Path) -> tuple[Submission, Checked]:
        try:
            with _opened(path) as inner:
                submission = self._read(inner)
                checked = self.task.evaluation(submission, self.public, ScoreOptions()).check()
        except BenchError as error:
            message = str(error).replace(f"{path.parent}{os.sep}", "")
            raise BenchError(_for_participants(message)) from error
        return submission, checked


def _for_participants(message: str) -> str:
    """They cannot pass options to the scorer."""
    start, advice, _ = message.partition(", or pass --allow-missing")
    return f"{start}." if advice else message
