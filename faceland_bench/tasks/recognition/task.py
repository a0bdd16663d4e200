"""The recognition task."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from faceland_bench.datasets.manifest import Manifest
from faceland_bench.display.curves import Curve
from faceland_bench.display.table import Table
from faceland_bench.errors import BenchError
from faceland_bench.metrics.arrays import Mask
from faceland_bench.protocol import selection
from faceland_bench.protocol.rules import Candidates
from faceland_bench.protocol.spec import Protocol
from faceland_bench.protocol.subset import Subset
from faceland_bench.scoring.evaluation import FoldEvaluation
from faceland_bench.scoring.options import ScoreOptions
from faceland_bench.scoring.result import Result
from faceland_bench.tasks.recognition.description import decisions, methods, operating_points
from faceland_bench.tasks.recognition.evaluation import RecognitionEvaluation
from faceland_bench.tasks.recognition.evidence import RecognitionEvidence
from faceland_bench.tasks.recognition.score_lists import ScoreFileEvaluation
from faceland_bench.tasks.task import PROTOCOL_OPTIONS, Task

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from faceland_bench.tasks.model_io import ModelIO


class Recognition(Task):
    evaluation, evidence = RecognitionEvaluation, RecognitionEvidence
    options = (*PROTOCOL_OPTIONS, "far", "dev", "distances")
    scored_columns = (selection.TEMPLATE, selection.MEDIA)
    ranked_by, compared = ("rank1", "eer"), ("rank1", "vr@1e-2", "eer")
    summary = (
        "Given a probe image of a face, find the same person in a gallery of other images, "
        "typically of another kind. An entry gives an embedding for each image, or a score for "
        "each pair."
    )
    compared_by_group = ("fmr", "fnmr")
    submission_form = (
        "Each is an embedding: a list of numbers, which is compared with others by its cosine. The "
        "column `role` says which images are the gallery."
    )
    curves = {
        "roc": Curve(
            "False accept rate (%)",
            "Verification rate (%)",
            logarithmic=True,
            title="ROC",
            headline=("vr@1e-2", "eer"),
        ),
        "det": Curve(
            "False match rate (%)",
            "False non-match rate (%)",
            title="DET",
            headline=("eer",),
            normal_deviates=True,
        ),
        "cmc": Curve(
            "Rank",
            "Identification rate (%)",
            from_zero=False,
            ticks=(1, 5, 10, 15, 20),
            title="CMC",
            headline=("rank1",),
        ),
        "open_set": Curve(
            "False positive identification rate (%)",
            "True positive identification rate (%)",
            logarithmic=True,
            title="Open-set identification",
            headline=("tpir@1e-1",),
        ),
    }

    def usable(self, protocol: Protocol, manifest: Manifest) -> Mask:
        if not protocol.test.withheld:
            manifest.column("subject")
        if protocol.split.rule == "column":
            return super().usable(protocol, manifest)
        gallery, probes = (
            selection.matching(manifest, s.where) for s in (protocol.gallery, protocol.probes)
        )
        return gallery | probes

    def to_score(self, candidates: Candidates) -> Subset:
        """A gallery and its probes: those that the fold lists, or else a seeded choice."""
        subset, fold = candidates.subset, candidates.fold
        rows, protocol, manifest = subset.rows, subset.protocol, subset.manifest
        if candidates.listed_gallery is not None and candidates.listed_probes is not None:
            gallery = rows[candidates.listed_gallery[rows]]
            probes = rows[candidates.listed_probes[rows]]
        else:
            seed = (protocol.split.seed, fold)
            gallery = selection.side(manifest, rows, protocol.gallery, *seed)
            probes = selection.side(manifest, np.setdiff1d(rows, gallery), protocol.probes, *seed)
        if not (len(gallery) and len(probes)):
            raise BenchError(
                f"fold {fold} of {protocol.name} lacks a gallery and probes to score in this copy."
            )
        rows = np.union1d(gallery, probes)
        return replace(subset, rows=rows, in_gallery=np.isin(rows, gallery))

    def evaluate_alone(self, submission: Any, options: ScoreOptions) -> ScoreFileEvaluation:
        usable = ("far", "dev", "distances", "columns")
        if options.truth is not None:
            more = ("truth", "truth_columns", "ids", "allow_missing", "templates")
            options.refuse_all_but((*usable, *more), "a trial list")
        elif isinstance(submission, str | os.PathLike):
            options.refuse_all_but(
                (*usable, "impostors"), "a score file (no --protocol or --truth)"
            )
        else:
            raise BenchError("give a protocol or the truth to score against.")
        return ScoreFileEvaluation(submission, options)

    def exported(self, table: pl.DataFrame, subset: Subset, role: str) -> pl.DataFrame:
        if role != "test":
            return table
        return table.with_columns(role=np.where(subset.in_gallery, "gallery", "probe"))

    def model_io(self) -> ModelIO:
        from faceland_bench.tasks.recognition.model_io import RecognitionIO

        return RecognitionIO()

    def count_in_words(self, result: Result) -> tuple[str, str]:
        return "images" if "gallery" in result.counts else "pairs", "failed"

    def extra_tables(self, result: Result) -> list[Table]:
        return [table for table in (operating_points(result), decisions(result)) if table.rows]

    def command_options(self, result: Result) -> list[str]:
        if not (alignment := str(result.provenance.run.get("alignment", "")).split()):
            about = result.provenance
            options = [*about.file_options, "dev"] if about.dev_sha256 else about.file_options
            return [word for option in options for word in (f"--{option}", option.upper())]
        own_points = ["--landmarks", "POINTS"] if "submission" in alignment else []
        return ["--align", alignment[0], *own_points]

    def describe_method(self, result: Result) -> str:
        return methods(result)

    def plot_submissions(self, evaluations: Sequence[FoldEvaluation]) -> dict[str, Figure]:
        from faceland_bench.tasks.recognition import pictures

        entries = [e.embedded() for e in evaluations if isinstance(e, RecognitionEvaluation)]
        views = {f"view-{number}": pictures.view(entry) for number, entry in enumerate(entries, 1)}
        return views | {"variance": pictures.variances(entries)}


TASK = Recognition()
