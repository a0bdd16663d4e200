"""`--dev`: thresholds that were fixed beforehand, on the scores of other subjects."""

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from faceland_bench import files
from faceland_bench.errors import BenchError, located, some
from faceland_bench.formats.pair_lists import read_pairs
from faceland_bench.metrics.matching import Match
from faceland_bench.protocol.benchmark import Benchmark
from faceland_bench.scoring import signature
from faceland_bench.scoring.options import ScoreOptions
from faceland_bench.scoring.result import NOT_RANKED, Result
from faceland_bench.tasks.recognition.listed_pairs import SCORE_FILES, ListedPairs
from faceland_bench.tasks.recognition.metric_table import far_key

_REVERSED = (
    "its genuine pairs score worse than its impostors. Both files must hold similarities, or both "
    "distances."
)


@dataclass(frozen=True)
class Development:
    source: str
    far: float | None
    """The FAR that the thresholds are at; None for the EER."""
    thresholds: dict[int, float | None]
    """By fold, on a scale where higher means more alike."""
    are_distances: bool
    sha256: str
    scores_sha256: str
    """Of the scores or the submission that the thresholds come from."""
    marks: Collection[str]
    """Of its subjects or images."""
    result: Result | None = None
    is_bound_to_folds: bool = False
    """Whether these are a protocol's validation subjects, who are test subjects of other folds."""

    @property
    def criterion(self) -> str:
        """For the signature."""
        return "eer" if self.far is None else far_key(self.far, "far")

    def applied_to(self, are_distances: bool, benchmark: Benchmark | None = None) -> Development:
        """Refuse thresholds that are on another scale, or are not this protocol's."""
        with located(self.source):
            if are_distances != self.are_distances:
                kinds = ("similarities", "distances")
                raise BenchError(
                    f"has {kinds[self.are_distances]}, and what is scored has "
                    f"{kinds[are_distances]}. One threshold cannot serve both."
                )
            if benchmark and self.result and self.result.validation:
                _refuse_other_folds(self.result, benchmark)
                return replace(self, is_bound_to_folds=True)
        return self

    def for_folds(self, folds: Sequence[int]) -> dict[int, float]:
        """Each fold takes the threshold of its number. A single one from elsewhere serves all."""
        thresholds = self.thresholds
        if len(thresholds) == 1 and not self.is_bound_to_folds:
            thresholds = dict.fromkeys(folds, *thresholds.values())
        if absent := [fold for fold in folds if fold not in thresholds]:
            raise BenchError(
                f"{self.source}: has no fold {absent[0]}, only {some(thresholds, 20)}. Each fold "
                "takes its threshold from its own validation subjects."
            )
        if not self.is_bound_to_folds and set(thresholds) != set(folds):
            raise BenchError(
                f"{self.source}: has the folds {some(thresholds, 20)}, and what is scored has "
                f"{some(folds, 20)}. Give both the same, or drop its column 'fold' to pool it."
            )
        found = {fold: value for fold in folds if (value := thresholds[fold]) is not None}
        if len(found) < len(folds):
            needed = f"{1 / self.far:,.0f} non-mated pairs" if self.far else "pairs of both kinds"
            raise BenchError(
                f"{self.source}: gives no threshold, which needs {needed} in each fold."
            )
        return found

    def mark(self, result: Result, tested: set[str]) -> None:
        """Record where the thresholds came from, and any leak. `tested` are the test's marks."""
        at = "the EER" if self.far is None else f"an FMR of {100 * self.far:g}%"
        name = self.result.name if self.result else Path(self.source).name
        result.provenance.dev_sha256 = self.sha256
        result.notes.append(f"The threshold is that of {at} on the development set, {name}.")
        if self.result and self.result.provenance.run and name != result.name:
            result.diagnosis.append(f"this is {result.name}, and the threshold is that of {name}.")
        leak, advice = None, ""
        if not self.is_bound_to_folds and not tested.isdisjoint(self.marks):
            leak = "its threshold was fixed on subjects or images that it is scored on"
            advice = " If those are other people of the same names, rename them."
        elif self._is_of_the_test_pairs(result):
            leak = "its threshold was fixed on the pairs that it is scored on"
        if leak:
            result.unranked = result.unranked or leak
            result.notes.append(f"{NOT_RANKED}{leak}.{advice}")

    def _is_of_the_test_pairs(self, result: Result) -> bool:
        """One file of embeddings may well hold the images of both sides, so the labels decide."""
        if self.result is None:
            return self.scores_sha256 == result.provenance.submission_sha256
        if result.validation and self.is_bound_to_folds:
            return True
        ours, theirs = (signature.fields(each.signature) for each in (result, self.result))
        same_file = self.scores_sha256 == result.provenance.submission_sha256
        return same_file and ours["labels"] == theirs.get("labels") and not self.is_bound_to_folds


def _refuse_other_folds(result: Result, benchmark: Benchmark) -> None:
    name = benchmark.protocol.name
    if result.protocol_name != name:
        raise BenchError(f"is a result on {result.protocol}, where one on {name}+val is needed.")
    folds = benchmark.chosen([fold.fold for fold in result.folds])
    split = signature.split_hash(benchmark, {fold: benchmark.val(fold) for fold in folds})
    if signature.fields(result.signature).get("split") != split:
        raise BenchError(
            "was scored on other validation images than these folds have. Score it with the same "
            "--data and --splits."
        )


def read_development(options: ScoreOptions) -> Development | None:
    if options.dev is None:
        return None
    if len(options.far) > 1:
        raise BenchError("--dev fixes one threshold, so give --far at most once.")
    far = options.far[0] if options.far else None
    if isinstance(options.dev, Result):
        return _from_result(options.dev, "the development result", far)
    if Path(options.dev).suffix.lower() == ".json":
        return _from_result(Result.load(options.dev), str(options.dev), far)
    return _from_score_file(options.dev, far, options)


def _from_result(result: Result, source: str, far: float | None) -> Development:
    key = "eer" if far is None else far_key(far, "far")
    with located(source):
        if result.task != "recognition":
            raise BenchError(f"is a result of {result.task}, which has no threshold.")
        if not (result.validation or result.protocol == SCORE_FILES):
            raise BenchError(
                "is a result on test subjects. Make one on validation subjects with --validation."
            )
        if any(note.startswith(NOT_RANKED) for note in result.notes):
            raise BenchError(f"cannot fix a threshold, since {result.unranked}.")
        if result.diagnosis:
            raise BenchError(f"cannot fix a threshold, since {result.diagnosis[0]}")
        if any(key not in fold.thresholds for fold in result.folds):
            option = "" if far is None else f" with --far {far:g}"
            raise BenchError(f"has no threshold at {key}. Score it again{option}.")
    sign = -1.0 if result.provenance.distances else 1.0
    thresholds = {
        fold.fold: None if (value := fold.thresholds[key]) is None else sign * value
        for fold in result.folds
    }
    about, digest = result.provenance, hashlib.sha256(result.to_json()).hexdigest()
    return Development(
        source,
        far,
        thresholds,
        about.distances,
        digest,
        about.submission_sha256,
        result.marks,
        result,
    )


def _from_score_file(path: files.PathLike, far: float | None, options: ScoreOptions) -> Development:
    if Path(path).suffix.lower() in (".npz", ".npy", ".mat", ".pt", ".jsonl"):
        raise BenchError(
            f"{path}: --dev takes a score file or a result. Score this first, with --validation "
            "or its own --truth, and -o dev.json."
        )
    listed = read_pairs(path, options.reading)
    with located(path):
        if listed.scores is None or listed.genuine is None:
            raise BenchError(
                "--dev needs a score and a label in each row. Otherwise score the file first, "
                "with its --truth or --impostors and -o dev.json, and give that result."
            )
        pairs = ListedPairs.of(listed, options.distances)
        matches = {number: Match(trials) for number, trials in pairs.trials()[0].items()}
        if any(
            match.eer > 0.5 and match.roc_auc < 0.4 and match.roc.thresholds.size
            for match in matches.values()
        ):
            raise BenchError(_REVERSED)
        thresholds = {number: match.threshold(far) for number, match in matches.items()}
    digest = files.sha256(path)
    return Development(str(path), far, thresholds, pairs.are_distances, digest, digest, pairs.marks)
