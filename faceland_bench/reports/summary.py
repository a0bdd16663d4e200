"""One result as tables and as a paragraph for a paper."""

from faceland_bench.display.table import Cell, Table
from faceland_bench.scoring import signature
from faceland_bench.scoring.result import Result
from faceland_bench.scoring.result import Table as Figures

SYNTHETIC = "SYNTHETIC data: these figures say nothing about real faces."
_TITLES = {
    "nme": "NME",
    "std": "Std",
    "median": "Median",
    "mad": "MAD",
    "mean_ad": "Mean AD",
    "max": "Max",
    "auc": "AUC",
    "fr": "FR",
    "eer": "EER",
    "roc_auc": "ROC area",
    "count": "Images",
    "missing": "Missing",
}
_NORMALISERS = {
    "pupils": "the distance between the eye centres",
    "corners": "the distance between the outer eye corners",
    "box": "the square root of the area of the true points' bounds",
    "diagonal": "the diagonal of the true points' bounds",
}
_GROUP_KEYS = ("count", "missing", "nme", "median", "auc", "fr", "rank1", "rank5")


def title(key: str, threshold: float | None = None) -> str:
    name, _, level = key.partition("@")
    if name == "vr":
        return f"VR@FAR={100 * float(level):g}%"
    if name.startswith("rank"):
        return f"Rank-{name[4:]}"
    if level:
        return f"Outliers@{level.replace('_', ' ')}" + " (Hotelling)" * (name == "hotelling")
    return _TITLES.get(key, key) + (
        f"@{threshold:g}%" if threshold and key in ("auc", "fr") else ""
    )


def heading(result: Result) -> str:
    return f"{result.protocol}{' (synthetic)' * result.synthetic}"


def metric_cell(result: Result, key: str, interval: bool = True) -> Cell:
    metric = result.metrics.get(key)
    return Cell.number(metric.value, metric.ci if interval else None) if metric else Cell("")


def coverage(result: Result) -> float:
    return 100 * (1 - result.counts["missing"] / result.counts["expected"])


def coverage_cell(result: Result) -> Cell:
    """Never rounded up to 100 while something is missing."""
    value = coverage(result)
    return Cell(f"{min(value, 99.99) if value < 100 else value:.2f}", value)


def remarks(result: Result) -> list[str]:
    counts, lines = result.counts, [SYNTHETIC] * result.synthetic
    what = "pairs" if result.protocol == "scores" else "images"
    lost = "missing" if result.task == "landmarks" else "failed"
    lines.append(
        f"{counts['expected']:,} {what} in {len(result.folds)} fold{'s' * (len(result.folds) > 1)} "
        f"({result.fold_status}); {counts['missing']:,} {lost}, so coverage is "
        f"{coverage_cell(result)}%."
    )
    lines += [
        f"{title(k)}: {m.reason}."
        for k, m in result.metrics.items()
        if m.reason and k.startswith("vr@")
    ]
    return [*lines, *result.notes, f"Signature: {result.signature}"]


def by_metric(result: Result) -> Table:
    columns = ["Metric", "Value", "95% interval", "Spread over folds"][
        : 3 + (len(result.folds) > 1)
    ]
    rows = [
        [
            Cell(title(key, result.threshold)),
            Cell.number(metric.value),
            Cell(metric_cell(result, key).bounds),
            Cell.number(metric.fold_std),
        ][: len(columns)]
        for key, metric in result.metrics.items()
    ]
    return Table(f"{result.name} on {heading(result)}, in percent", columns, rows, remarks(result))


def as_row(result: Result, intervals: bool = True) -> Table:
    """The layout of a paper's table."""
    keys = list(result.metrics)
    row = [
        Cell(result.name),
        *(metric_cell(result, key, intervals) for key in keys),
        coverage_cell(result),
    ]
    columns = ["Method", *(title(key, result.threshold) for key in keys), "Coverage"]
    return Table(
        f"{heading(result)}, in percent",
        columns,
        [row],
        remarks(result),
        ["name", *keys, "coverage"],
    )


def as_record(result: Result) -> Table:
    """One row that says all by itself what was measured, since CSV has no place for notes."""
    table = as_row(result)
    about = {"protocol": heading(result), "signature": result.signature}
    row = [*table.rows[0], Cell.number(result.counts["missing"]), *map(Cell, about.values())]
    return Table(table.title, [*(table.keys or ()), "missing", *about], [row])


def _breakdown(name: str, parts: dict[str, Figures], threshold: float | None) -> Table:
    present = dict.fromkeys(key for figures in parts.values() for key in figures)
    keys = [key for key in present if key in _GROUP_KEYS or key.startswith("outliers")]
    rows = [
        [
            Cell(part),
            *(Cell.number(figures.get(k), digits=0 if k in _GROUP_KEYS[:2] else 2) for k in keys),
        ]
        for part, figures in parts.items()
    ]
    return Table(f"By {name}", [name.capitalize(), *(title(key, threshold) for key in keys)], rows)


def breakdowns(result: Result, most_points: int = 1000) -> list[Table]:
    tables = [_breakdown(name, parts, result.threshold) for name, parts in result.groups.items()]
    if 0 < len(result.points) <= most_points:
        tables.append(_breakdown("point", result.points, None))
    if result.task == "recognition":
        rows = [
            [
                Cell(title(key)),
                Cell.number(fold.fold, digits=0),
                Cell.number(fold.metrics[key]),
                Cell.number(point["threshold"], digits=4),
                Cell.number(point["far"], digits=4),
                Cell.number(point["impostors"], digits=0),
            ]
            for key in result.folds[0].operating_points
            for fold in result.folds
            if fold.metrics[key] is not None and (point := fold.operating_points[key])
        ]
        columns = ["Target", "Fold", "VR", "Threshold", "Achieved FAR", "Impostors"]
        tables += [Table("Operating points", columns, rows)] if rows else []
    return tables


def methods_paragraph(result: Result) -> str:
    fields, folds = signature.fields(result.signature), len(result.folds)
    text = (
        f"We evaluated with faceland-bench {result.provenance.fbench_version} under the protocol "
        f"{heading(result)}, on {folds} {result.fold_status} fold{'s' * (folds > 1)}. "
    )
    if result.task == "landmarks":
        text += (
            "A face's error is its mean point distance divided by "
            f"{_NORMALISERS[fields['normaliser']]}. "
            "The AUC is the exact area under the cumulative error curve up to "
            f"{result.threshold:g}%; "
            "a face above that, or with no detection, is a failure. "
        )
    else:
        text += "Embeddings were compared by cosine similarity. " * (
            result.provenance.submission_kind == "embeddings"
        )
        text += (
            "Ties count against the probe. The verification rate is the highest whose false accept "
            "rate does not exceed the target, without interpolation. "
        )
    return text + (
        f"Figures are means over folds, with {coverage_cell(result)}% coverage. The 95% intervals "
        f"resample {result.resampled} and do not cover training variance. "
        f"Signature: {result.signature}"
    )
