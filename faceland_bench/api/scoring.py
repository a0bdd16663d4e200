"""`score`, as the command and Python callers use it."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from faceland_bench import tasks
from faceland_bench.errors import BenchError
from faceland_bench.files import PathLike
from faceland_bench.protocol import catalogue
from faceland_bench.protocol.spec import Protocol
from faceland_bench.scoring import claims
from faceland_bench.scoring.evaluation import Evaluation, announced
from faceland_bench.scoring.options import ScoreOptions
from faceland_bench.scoring.result import Result


def score(
    submission: Any,
    protocol: PathLike | Protocol | None = None,
    *,
    truth: Any = None,
    task: str | None = None,
    data: PathLike | None = None,
    fold: int | Iterable[int] | None = None,
    splits: PathLike | None = None,
    validation: bool = False,
    name: str | None = None,
    seed: int | None = None,
    scheme: str | int | None = None,
    normaliser: str | None = None,
    threshold: float | None = None,
    annotations: PathLike | None = None,
    far: float | Sequence[float] = (),
    dev: PathLike | Result | None = None,
    templates: PathLike | None = None,
    distances: bool = False,
    impostors: PathLike | None = None,
    ids: PathLike | None = None,
    pts_origin: int = 1,
    columns: str | None = None,
    truth_columns: str | None = None,
    image_size: str | None = None,
    allow_missing: bool = False,
    claim: claims.Given = (),
    intervals: bool = True,
) -> Result:
    """Score a submission under a protocol, against a truth, or by a score file's own labels.

    An option that does not apply to what is scored is an error.

    Parameters
    ----------
    submission : path, dict, tuple or Predictions
        A file or folder in any supported format, a pattern such as `fold{fold}.npz`, a dict in the
        shape of a JSON or `.npz` form, `(ids, values)`, or what `predict` returns.
    protocol : str or path, optional
        A bundled protocol's name, or a `.toml` file.
    truth : path, dict or tuple, optional
        Landmarks, boxes or a trial list to score against, in place of a protocol.
    task : str, optional
        "landmarks", "detection" or "recognition", where `truth` would mean another. Boxes that
        are plain lists of numbers need "detection".
    data : path, optional
        A folder with `manifest.csv`, in place of the imported dataset.
    fold : int or list of int, optional
        Only these folds.
    splits : path, optional
        Your own folds, as rows of `fold,role,subject`.
    validation : bool
        Score the validation subjects, and not the test ones.
    name : str, optional
        The entry's name in tables.
    seed : int, optional
        The seed that the model was trained with. Results with one name and different seeds are one
        row of a table, with their mean and spread.
    scheme : str, optional
        The order of the points, where their count cannot tell, such as "106-lapa".
    normaliser : {"pupils", "corners", "box", "diagonal"}, optional
        In place of the protocol's.
    threshold : float, optional
        Of the AUC and the failure rate, as a fraction.
    annotations : path, optional
        Several annotators' points, for outlier rates.
    far : float or list of float
        More FARs to give the verification rate at, as fractions. The first also sets the threshold
        of `dev`, or that which the groups share.
    dev : path or Result, optional
        A score file, or a result on validation subjects. Its threshold at the EER, or at `far`,
        gives `fmr`, `fnmr` and `hter`.
    templates : path, optional
        For a trial list of templates: a table of each image's `id`, `template` and `media`.
    distances : bool
        Lower scores mean more alike.
    impostors : path, optional
        The impostor scores, when the submission lists the genuine ones.
    ids : path, optional
        A `.npy` file's list of ids, or the annotation file of a COCO results list.
    pts_origin : {1, 0}
        The coordinate of the first pixel in `.pts` and Pascal VOC files.
    columns : str, optional
        The columns of a list that has no header, such as "id,_*4,xy*5".
    truth_columns : str, optional
        The same for the truth.
    image_size : str, optional
        Such as "640x512", for coordinates that are fractions of the image's size, as YOLO's are.
    allow_missing : bool
        Count absent ids as failures.
    claim : str, list of str or dict
        Figures such as "nme=3.72". `Result.claims` says which convention gives each.
    intervals : bool
        False skips the intervals and the diagnosis, which is quicker.

    Returns
    -------
    Result
        Every figure, in percent.

    Examples
    --------
    >>> face = np.array([[20, 20], [120, 20], [70, 70], [30, 110], [110, 110]])
    >>> result = score({"a": face + (3, 4)}, truth={"a": face})
    >>> round(result["nme"], 6), round(result["auc"], 6)
    (5.0, 50.0)
    """
    options = ScoreOptions(
        truth=truth,
        task=task,
        data=data,
        fold=fold,
        splits=splits,
        validation=validation,
        name=name,
        seed=seed,
        scheme=None if scheme is None else str(scheme),
        normaliser=normaliser,
        threshold=threshold,
        annotations=annotations,
        far=np.ravel(far).tolist(),
        dev=dev,
        templates=templates,
        distances=distances,
        impostors=impostors,
        ids=ids,
        pts_origin=pts_origin,
        columns=columns,
        truth_columns=truth_columns,
        image_size=image_size,
        allow_missing=allow_missing,
        claims=claims.parse(claim),
        intervals=intervals,
    )
    return result_of(evaluate(submission, protocol, options))


def evaluate(
    submission: Any, protocol: PathLike | Protocol | None, options: ScoreOptions
) -> Evaluation:
    """Hand the submission to its task, which reads it and joins it to its truth."""
    if protocol is None:
        return tasks.evaluate_alone(submission, options)
    found = catalogue.get(protocol)
    if options.task not in (None, found.task):
        raise BenchError(f"{found.name} is a protocol for {found.task}, not for {options.task}.")
    return tasks.get(found.task).evaluate(submission, found, options)


def result_of(evaluation: Evaluation) -> Result:
    result = evaluation.result()
    if (seed := evaluation.options.seed) is not None:
        result.provenance.seed = int(seed)
    result.claims = [evaluation.explain(claim, result) for claim in evaluation.options.claims]
    return announced(result)
