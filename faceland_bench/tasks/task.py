"""The Task: all that is particular to one kind of prediction."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar

import polars as pl

from faceland_bench.datasets import store
from faceland_bench.datasets.image_sizes import image_sizes
from faceland_bench.display.curves import Curve
from faceland_bench.display.table import Table
from faceland_bench.errors import BenchError
from faceland_bench.formats.reading import VECTORS, Layout, read_submission
from faceland_bench.formats.submission import Predictions
from faceland_bench.metrics.arrays import complete
from faceland_bench.protocol.benchmark import Benchmark
from faceland_bench.protocol.rules import FoldRules
from faceland_bench.protocol.spec import Protocol
from faceland_bench.protocol.subset import Subset
from faceland_bench.scoring.audit import Evidence
from faceland_bench.scoring.evaluation import Evaluation, FoldEvaluation
from faceland_bench.scoring.metric_table import MetricTable
from faceland_bench.scoring.options import ScoreOptions
from faceland_bench.scoring.result import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from faceland_bench.tasks.model_io import ModelIO

PROTOCOL_OPTIONS = ("data", "fold", "splits", "validation", "ids", "columns", "allow_missing")


class Task(FoldRules):
    """A kind of prediction, with its metrics and all else that is particular to it.

    Code outside this package never asks which task it has. A task of your own sets `evaluation`,
    and is registered in the entry-point group `faceland_bench.tasks` under its name.

    Attributes
    ----------
    evaluation : type
        Scores a submission on a protocol's folds, and holds the task's name and metrics.
    summary : str
        A sentence or two that tell a visitor of a leaderboard what the task is.
    evidence : type
        Derives a stored result's figures again from its per-sample values.
    submission_form : str
        A sentence that tells a challenge's participants what to write for each id.
    layout : Layout
        What a row of its predictions holds; by default a vector.
    options : tuple of str
        The options of `score` that apply under a protocol.
    label_columns : tuple of str
        The manifest's columns that hold its labels. They are in the exported training
        lists and in an entrant's `training.faces.labels`.
    scored_columns : tuple of str
        Any other columns that its scoring reads. A challenge keeps them for the test images.
    predicts_coordinates : bool
        Whether its predictions are places in the image. If not, a challenge hides how each test
        image was framed, which could give the answer away.
    ranked_by : tuple of str
        Boards rank by the first of these metrics that the entries have, and break ties by the
        last. By default, the first metric.
    compared : tuple of str
        The metrics that `compare` tests by default. The first is the one that studies show.
    compared_by_group : tuple of str
        The metrics that a table by group shows besides the one that boards rank by.
    curves : dict of Curve
        How to draw each curve in its results.
    floor : str or None
        An entrant that every board should have, to show what is had for nothing.

    Examples
    --------
    >>> from faceland_bench import tasks
    >>> tasks.get("landmarks").metrics["nme"].higher_is_better
    False
    """

    evaluation: ClassVar[type[FoldEvaluation]]
    summary: ClassVar[str] = ""
    submission_form: ClassVar[str] = "Each is a list of numbers, or `null` if there is none."
    evidence: ClassVar[type[Evidence]] = Evidence
    layout: ClassVar[Layout] = VECTORS
    options: ClassVar[tuple[str, ...]] = PROTOCOL_OPTIONS
    label_columns: ClassVar[tuple[str, ...]] = ()
    scored_columns: ClassVar[tuple[str, ...]] = ()
    predicts_coordinates: ClassVar[bool] = False
    ranked_by: ClassVar[tuple[str, ...]] = ()
    compared: ClassVar[tuple[str, ...]] = ()
    compared_by_group: ClassVar[tuple[str, ...]] = ()
    curves: ClassVar[dict[str, Curve]] = {}
    floor: ClassVar[str | None] = None

    @property
    def name(self) -> str:
        return self.evaluation.task

    @property
    def metrics(self) -> MetricTable:
        return self.evaluation.metrics

    def ranking_metric(self, result: Result) -> str:
        """The key of the figure that a board of such results is ranked by."""
        keys = (*self.ranked_by, *(metric.key for metric in self.metrics), *result.metrics)
        return next(key for key in keys if key in result.metrics)

    def evaluate(
        self, submission: Any, protocol: Protocol, options: ScoreOptions
    ) -> FoldEvaluation:
        """Read a submission and join it to a protocol's folds."""
        options.refuse_all_but(self.options, f"a protocol for {self.name}")
        if options.data is None and not protocol.test.manifest:
            store.locate(protocol.test.dataset)  # say that it is absent before reading a large file

        @cache
        def benchmark() -> Benchmark:
            return Benchmark(options.applied_to(protocol), self, options.data, options.splits)

        reading = replace(
            options.reading, true_sizes=lambda names: image_sizes(benchmark().manifest, names)
        )
        entry = read_submission(submission, self.layout, reading)
        return self.evaluation(entry, benchmark(), options)

    def evaluate_alone(self, submission: Any, options: ScoreOptions) -> Evaluation:
        """The same without a protocol: against `options.truth`, or a file's own labels."""
        raise BenchError(f"scoring {self.name} needs a protocol.")

    def items(self, subset: Subset) -> Subset:
        """What a model is asked about, and answers by id. By default, each face."""
        return subset

    def count_rows(self, rows: Predictions) -> tuple[int, int]:
        """Without the dataset: how many items a submission answers, and how many are failures."""
        if (repeated := rows.ids.filter(rows.ids.is_duplicated())).len():
            raise BenchError(f"has repeated ids (first: {repeated[0]}).")
        failed = (~complete(rows.values)).sum() if rows.values.size else len(rows.ids)
        return len(rows.ids), int(failed)

    def diagnose_form(self, rows: Predictions, protocol: Protocol, scheme: str | None) -> list[str]:
        """Check predictions without the dataset, and name any likely mistakes."""
        return []

    def exported(self, table: pl.DataFrame, subset: Subset, role: str) -> pl.DataFrame:
        """Add the task's own columns to an exported list, whose role is "train" or "test"."""
        return (
            table if role == "test" else table.with_columns(map(subset.column, self.label_columns))
        )

    def model_io(self) -> ModelIO:
        """Imported only when it is needed, since scoring touches no pixels."""
        from faceland_bench.tasks.model_io import ModelIO

        return ModelIO(self.label_columns)

    def count_in_words(self, result: Result) -> tuple[str, str]:
        """What a result's `expected` count is of, and the word for its `missing` ones."""
        return "images", "missing"

    def extra_tables(self, result: Result) -> list[Table]:
        """Tables for a result's report, besides those of its metrics and groups."""
        return []

    def command_options(self, result: Result) -> list[str]:
        """The task's own options in the command that made a result. Files are named in capitals."""
        return []

    def describe_method(self, result: Result) -> str:
        """The sentences that define its figures, for a paper's methods section."""
        return " ".join(
            f"{self.metrics.label(k)}: {self.metrics[k].meaning}" for k in result.metrics
        )

    def plot_submissions(self, evaluations: Sequence[FoldEvaluation]) -> dict[str, Figure]:
        """The figures of `fbench plot --protocol`, by the names of their files."""
        raise BenchError(
            "these figures need embeddings. For the task's curves, save the result with "
            "fbench score -o result.json, and plot that without --protocol."
        )
