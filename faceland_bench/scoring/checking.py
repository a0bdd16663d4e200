"""`fbench check`: whether a submission can be scored, with or without labels."""

from dataclasses import dataclass, field
from typing import Any

from faceland_bench import schemes
from faceland_bench.datasets import store
from faceland_bench.errors import BenchError, located, some
from faceland_bench.files import PathLike
from faceland_bench.formats.reading import read_submission
from faceland_bench.metrics.arrays import complete
from faceland_bench.protocol import catalogue
from faceland_bench.protocol.spec import Protocol
from faceland_bench.scoring.api import scorer_for
from faceland_bench.scoring.diagnosis import diagnose_without_labels
from faceland_bench.scoring.scorer import Options


@dataclass
class Checked:
    """A submission in which no fault was found. `diagnosis` lists likely mistakes all the same."""

    protocol: str
    folds: list[int]
    images: int = 0
    missing: int = 0
    diagnosis: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def _form_only(
    submission: Any, protocol: Protocol, scheme: str | None, where: dict[str, Any]
) -> Checked:
    """All that can be said without the dataset: the format, the folds and the shapes."""
    entry = read_submission(submission, protocol.task, where.get("ids"), where.get("pts_origin", 1))
    folds = sorted(fold for fold in entry.parts if fold)
    note = f"The ids were not checked, because {protocol.test.dataset} is not imported."
    checked = Checked(
        protocol.name, folds or [1], notes=[f"{note} {store.how_to_get(protocol.test.dataset)}"]
    )
    with located(entry.source):
        whole = list(range(1, protocol.fold_count + 1))
        if folds not in ([], whole) and not (where.get("fold") or where.get("splits")):
            raise BenchError(
                f"has folds {some(folds, 20)}, but {protocol.name} has {some(whole, 20)}."
            )
        for rows in entry.parts.values():
            if (repeated := rows.ids.filter(rows.ids.is_duplicated())).len():
                raise BenchError(f"has repeated ids (first: {repeated[0]}).")
            checked.images += len(rows.ids)
            checked.missing += (
                int((~complete(rows.values)).sum()) if rows.values.size else len(rows.ids)
            )
            if protocol.task == "landmarks" and rows.values.size:
                named = scheme or entry.declared.scheme
                given = schemes.resolve(rows.values.shape[1], None if named is None else str(named))
                given.convert(rows.values[:1], schemes.named(protocol.scheme))
                checked.diagnosis = checked.diagnosis or diagnose_without_labels(rows.values, given)
    return checked


def check(
    submission: Any,
    protocol: PathLike | Protocol,
    *,
    scheme: str | None = None,
    distances: bool = False,
    allow_missing: bool = False,
    **where: Any,
) -> Checked:
    """Validate a submission. The manifest need not have labels, or even be at hand."""
    spec = catalogue.get(protocol)
    at_hand = spec.test.manifest or spec.test.dataset in (*store.imported(), *store.SYNTHETIC)
    if not (at_hand or where.get("data")):
        return _form_only(submission, spec, scheme, where)
    options = Options(scheme=scheme, distances=distances, allow_missing=allow_missing)
    scorer = scorer_for(submission, spec, options, **where)
    assert scorer is not None
    checked = Checked(scorer.protocol_name, list(scorer.subsets), notes=scorer.shortfalls)
    checked.images = sum(map(len, scorer.subsets.values()))
    if spec.task == "landmarks" and scorer.manifest.points is None:
        for fold in scorer.predicted.values():
            checked.missing += int((~complete(fold.points)).sum())
            checked.diagnosis = checked.diagnosis or diagnose_without_labels(
                fold.given, fold.scheme
            )
    else:
        result = scorer.result()
        checked.missing, checked.diagnosis = result.counts["missing"], result.diagnosis
        checked.notes = result.notes
    return checked
