"""What a recognition result says of its thresholds and its method."""

from faceland_bench.display.table import Cell, Table
from faceland_bench.scoring import signature
from faceland_bench.scoring.result import Result
from faceland_bench.tasks.recognition.metric_table import ACCURACY, DEV, GROUPS, METRICS

_PURPOSES = {DEV: "FMR, FNMR and HTER", GROUPS: "The groups", ACCURACY: "Accuracy"}


def _threshold_cell(threshold: float | None) -> Cell:
    """With enough digits to be used again, on any scale."""
    return Cell("" if threshold is None else f"{threshold:.6g}", threshold)


def operating_points(result: Result) -> Table:
    rows = [
        [
            Cell(METRICS.label(key)),
            Cell.number(fold.fold, digits=0),
            Cell.number(fold.metrics[key]),
            _threshold_cell(point["threshold"]),
            Cell.number(point["far"], digits=4),
            Cell.number(point["impostors"], digits=0),
        ]
        for key in result.folds[0].operating_points
        for fold in result.folds
        if fold.metrics[key] is not None and (point := fold.operating_points[key])
    ]
    columns = ["Target", "Fold", "VR", "Threshold", "Achieved FAR", "Impostors"]
    return Table("Operating points", columns, rows)


def decisions(result: Result) -> Table:
    rows = [
        [
            Cell(label),
            Cell.number(fold.fold, digits=0),
            _threshold_cell(found.threshold),
            Cell.number(found.false_matches, digits=0),
            Cell.number(fold.counts["impostors"], digits=0),
            Cell.number(found.false_non_matches, digits=0),
            Cell.number(fold.counts["genuine"], digits=0),
        ]
        for purpose, label in _PURPOSES.items()
        for fold in result.folds
        if (found := fold.decisions.get(purpose))
    ]
    columns = ["For", "Fold", "Threshold", "False matches", "Non-mated pairs"]
    return Table("Errors at each threshold", [*columns, "False non-matches", "Mated pairs"], rows)


def methods(result: Result) -> str:
    """The sentences for a paper's methods section."""
    sentences = []
    if "templates" in result.counts:
        sentences.append(
            "A template is the sum over its media of their images' mean normalised embedding."
        )
    if result.provenance.submission_kind == "embeddings" or "templates" in result.counts:
        sentences.append("Embeddings were compared by cosine similarity.")
    sentences.append(
        "Ties count against the probe. The verification rate is the highest whose false accept "
        "rate does not exceed the target, without interpolation."
    )
    if "open_set" in result.curves:
        sentences.append("The TPIR is taken at rank 1, by the same rule for its FPIR.")
    if ACCURACY in result.metrics:
        sentences.append("Each fold's accuracy is at the threshold that is best on the others.")
    if criterion := signature.fields(result.signature).get(DEV):
        at = "equal error rate" if criterion == "eer" else f"FMR of {criterion.partition('@')[2]}"
        sentences.append(f"FMR, FNMR and HTER are at the threshold of a development set's {at}.")
    return " ".join(sentences)
