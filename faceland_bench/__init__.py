"""A benchmark for faces seen outside visible light. Names load when first used."""

from typing import TYPE_CHECKING

from faceland_bench import lazy_names

__version__ = "0.2.0"

_HOMES = {
    "BenchError": "errors",
    "BenchWarning": "errors",
    "Result": "scoring.result",
    "challenge": "reports.challenge.building",
    "check": "api.checking",
    "detect": "inference.detecting",
    "detect_frames": "inference.detecting",
    "export": "api.exporting",
    "import_dataset": "datasets.importing",
    "load": "api.loading",
    "compare": "reports.comparison",
    "export_model": "inference.predicting",
    "leaderboard": "reports.site",
    "metrics": "",
    "plan_study": "runs.study",
    "predict": "inference.predicting",
    "pretrain": "runs.pretraining",
    "table": "reports.tables",
    "plot": "reports.plotting",
    "run": "runs.runner",
    "score": "api.scoring",
}
__all__ = list(_HOMES)
__getattr__ = lazy_names.finder(__name__, _HOMES)

if TYPE_CHECKING:
    from faceland_bench import metrics as metrics
    from faceland_bench.api.checking import check as check
    from faceland_bench.api.exporting import export as export
    from faceland_bench.api.loading import load as load
    from faceland_bench.api.scoring import score as score
    from faceland_bench.datasets.importing import import_dataset as import_dataset
    from faceland_bench.errors import BenchError as BenchError
    from faceland_bench.errors import BenchWarning as BenchWarning
    from faceland_bench.inference.detecting import detect as detect
    from faceland_bench.inference.detecting import detect_frames as detect_frames
    from faceland_bench.inference.predicting import export_model as export_model
    from faceland_bench.inference.predicting import predict as predict
    from faceland_bench.reports.challenge.building import challenge as challenge
    from faceland_bench.reports.comparison import compare as compare
    from faceland_bench.reports.plotting import plot as plot
    from faceland_bench.reports.site import leaderboard as leaderboard
    from faceland_bench.reports.tables import table as table
    from faceland_bench.runs.pretraining import pretrain as pretrain
    from faceland_bench.runs.runner import run as run
    from faceland_bench.runs.study import plan_study as plan_study
    from faceland_bench.scoring.result import Result as Result


def __dir__() -> list[str]:
    return __all__
