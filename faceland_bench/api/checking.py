"""`fbench check`: whether a submission can be scored, with or without labels."""

from collections.abc import Iterable
from typing import Any

from faceland_bench import tasks
from faceland_bench.datasets import store
from faceland_bench.errors import BenchError, located, some
from faceland_bench.files import PathLike
from faceland_bench.formats.reading import read_submission
from faceland_bench.protocol import catalogue
from faceland_bench.protocol.spec import Protocol
from faceland_bench.scoring.evaluation import Checked
from faceland_bench.scoring.options import ScoreOptions


def _form_only(submission: Any, protocol: Protocol, options: ScoreOptions) -> Checked:
    """All that can be said without the dataset: the format, the folds and the shapes."""
    task, dataset = tasks.get(protocol.task), protocol.test.dataset
    entry = read_submission(submission, task.layout, options.reading)
    folds = sorted(fold for fold in entry.parts if fold)
    note = (
        f"The ids were not checked, because {dataset} is not imported. {store.how_to_get(dataset)}"
    )
    checked = Checked(protocol.name, folds or [1], notes=[note])
    scheme = options.scheme or entry.declared.scheme
    with located(entry.source):
        whole = list(range(1, protocol.fold_count + 1))
        if folds not in ([], whole) and not (options.fold or options.splits):
            raise BenchError(
                f"has folds {some(folds, 20)}, but {protocol.name} has {some(whole, 20)}."
            )
        for rows in entry.parts.values():
            images, missing = task.count_rows(rows)
            checked.images += images
            checked.missing += missing
            diagnosis = task.diagnose_form(rows, protocol, None if scheme is None else str(scheme))
            checked.diagnosis = checked.diagnosis or diagnosis
    return checked


def check(
    submission: Any,
    protocol: PathLike | Protocol,
    *,
    data: PathLike | None = None,
    fold: int | Iterable[int] | None = None,
    splits: PathLike | None = None,
    validation: bool = False,
    scheme: str | None = None,
    distances: bool = False,
    ids: PathLike | None = None,
    pts_origin: int = 1,
    columns: str | None = None,
    image_size: str | None = None,
    allow_missing: bool = False,
) -> Checked:
    """Validate a submission. The manifest need not have labels, or even be at hand.

    Parameters
    ----------
    submission : path, dict, tuple or Predictions
        In any form that `score` takes.
    protocol : str or path
        A bundled protocol's name, or a `.toml` file.
    data : path, optional
        A folder with `manifest.csv`, in place of the imported dataset.
    fold : int or list of int, optional
        Only these folds.
    splits : path, optional
        Your own folds, as rows of `fold,role,subject`.
    validation : bool
        Check against the validation subjects, and not the test ones.
    scheme : str, optional
        The order of the points, where their count cannot tell, such as "106-lapa".
    distances : bool
        Lower scores mean more alike.
    ids : path, optional
        A `.npy` file's list of ids, or the annotation file of a COCO results list.
    pts_origin : {1, 0}
        The coordinate of the first pixel in `.pts` and Pascal VOC files.
    columns : str, optional
        The columns of a list that has no header, such as "id,_*4,xy*5".
    image_size : str, optional
        Such as "640x512", for coordinates that are fractions of the image's size, as YOLO's are.
    allow_missing : bool
        Count absent ids as failures.

    Returns
    -------
    Checked
        Counts, likely mistakes and notes. A fault raises a `BenchError`.

    Examples
    --------
    >>> import faceland_bench as fb
    >>> lists = fb.export("demo-landmarks", "lists")
    >>> check(lists / "template.json", "demo-landmarks").folds
    [1, 2, 3]
    """
    found = catalogue.get(protocol)
    options = ScoreOptions(
        data=data,
        fold=fold,
        splits=splits,
        validation=validation,
        scheme=scheme,
        distances=distances,
        ids=ids,
        pts_origin=pts_origin,
        columns=columns,
        image_size=image_size,
        allow_missing=allow_missing,
    )
    if data or found.test.manifest or store.is_at_hand(found.test.dataset):
        return tasks.get(found.task).evaluate(submission, found, options).check()
    return _form_only(submission, found, options)
