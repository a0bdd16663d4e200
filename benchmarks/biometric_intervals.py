"""How often the intervals of FMR, FNMR, HTER, groups, TPIR and accuracy hold the truth.

python benchmarks/biometric_intervals.py [TRIALS]. Scores are normal with variance 1, and the
pairs of one subject, and those of one pair of subjects, are correlated.
"""

import sys
from collections import Counter
from statistics import NormalDist

import numpy as np

from faceland_bench.metrics.similarity import ScoreMatrix
from faceland_bench.metrics.thresholds import cross_validated
from faceland_bench.metrics.trials import ListTrials, MatrixTrials
from faceland_bench.tasks.recognition.fold import Fold, Wanted
from faceland_bench.tasks.recognition.groups import Group
from faceland_bench.tasks.recognition.scoring import score_recognition

NORMAL, FRAMES = NormalDist(), 10
WANTED = Wanted(fars=(), shared_far=0.01)


def _matrix(random, gallery: int, people: int, lead: float, own: float = 0.25):
    """`own` is how much some subjects attract false matches, as a probe and in the gallery."""
    who = np.repeat(np.arange(people), FRAMES)
    appeal, likeness = random.normal(0, own, people), random.normal(0, 0.5, (people, people))
    alike = (appeal[:, None] + appeal + np.triu(likeness) + np.triu(likeness, 1).T)[:, :gallery]
    scores = alike[who] + random.normal(0, (0.75 - 2 * own**2) ** 0.5, (len(who), gallery))
    mated = np.flatnonzero(who < gallery)
    mates = random.normal(0, 0.5**0.5, people)[who] + random.normal(0, 0.5**0.5, len(who))
    scores[mated, who[mated]] = lead + mates[mated]
    return MatrixTrials(ScoreMatrix(scores), np.arange(gallery), who)


def _holds(bounds, truth: float) -> bool:
    return bounds[0] <= 100 * truth <= bounds[1]


def fixed_threshold(trials: int, subjects: int, fmr: float, fnmr: float, own: float) -> dict:
    random, held, threshold = np.random.default_rng(0), Counter(), NORMAL.inv_cdf(1 - fmr)
    for trial in range(trials):
        pairs = _matrix(random, subjects, subjects, threshold - NORMAL.inv_cdf(fnmr), own)
        fold = Fold(1, pairs, thresholds={"dev": threshold})
        found = score_recognition([fold], subjects, WANTED, str(trial)).metrics
        for key, truth in {"fmr": fmr, "fnmr": fnmr, "hter": (fmr + fnmr) / 2}.items():
            held[key] += _holds(found[key].ci, truth)
    return {key: count / trials for key, count in held.items()}


def groups(trials: int, subjects: int = 60, lead: float = 3.3) -> dict:
    """Half of the subjects, and half of the frames, at the threshold fitted on all the pairs."""
    random, held = np.random.default_rng(1), Counter()
    for trial in range(trials):
        pairs = _matrix(random, subjects, subjects, lead)
        half, frames = pairs.probe_subjects % 2 == 0, np.arange(subjects * FRAMES) % 2 == 0
        parts = [
            Group("subjects", "", pairs.part(half, pairs.gallery_subjects % 2 == 0)),
            Group("probes", "", pairs.part(frames, pairs.gallery_subjects >= 0)),
        ]
        scored = score_recognition([Fold(1, pairs, groups=parts)], subjects, WANTED, str(trial))
        threshold = scored.folds[0].decisions["groups"].threshold
        truths = {"fmr": NORMAL.cdf(-threshold), "fnmr": NORMAL.cdf(threshold - lead)}
        for column, intervals in scored.group_intervals.items():
            for key, truth in truths.items():
                held[f"{key} by {column}"] += _holds(intervals[""][key], truth)
    return {key: count / trials for key, count in held.items()}


def open_set(trials: int, gallery: int, strangers: int, lead: float) -> dict:
    """The truth is the TPIR of the searches of 500 such experiments together."""
    random, held, people = np.random.default_rng(2), Counter(), gallery + strangers
    mates, alarms = [], []
    for _ in range(500):
        pairs = _matrix(random, gallery, people, lead)
        rival = np.nanmax(pairs.impostors(slice(0, people * FRAMES)).reshape(-1, gallery), axis=1)
        mates.append(np.where(pairs.best_mate > rival, pairs.best_mate, -np.inf)[pairs.mates > 0])
        alarms.append(rival[pairs.mates == 0])
    fpirs = {"tpir@1e-1": 0.1, "tpir@1e-2": 0.01}
    truths = {k: np.mean(np.array(mates) > np.quantile(alarms, 1 - f)) for k, f in fpirs.items()}
    for trial in range(trials):
        fold = Fold(1, _matrix(random, gallery, people, lead))
        found = score_recognition([fold], people, WANTED, str(trial)).metrics
        for key in (key for key in truths if found[key].ci):
            held[key] += _holds(found[key].ci, truths[key])
    return {key: count / trials for key, count in held.items()}


def accuracy(trials: int, true_accuracy: float, subjects: int = 30, pairs: int = 100) -> dict:
    """Ten folds with subjects of their own, as in LFW. The truth is at the best threshold."""
    random, held, lead = np.random.default_rng(3), 0, 2 * NORMAL.inv_cdf(true_accuracy)

    def listed(fold: int) -> ListTrials:
        first = random.integers(0, subjects, 2 * pairs)
        is_genuine = np.arange(2 * pairs) < pairs
        second = (first + ~is_genuine * random.integers(1, subjects, 2 * pairs)) % subjects
        appeal, quality = random.normal(0, 0.25, subjects), random.normal(0, 0.5**0.5, subjects)
        noise = random.normal(size=2 * pairs)
        genuine = lead + quality[first] + 0.5**0.5 * noise
        impostors = appeal[first] + appeal[second] + 0.875**0.5 * noise
        scores = np.where(is_genuine, genuine, impostors)
        return ListTrials(scores, first + fold * subjects, second + fold * subjects)

    for trial in range(trials):
        lists = list(map(listed, range(10)))
        each = enumerate(zip(lists, cross_validated(lists), strict=True), 1)
        folds = [Fold(n, own, thresholds={"accuracy": threshold}) for n, (own, threshold) in each]
        found = score_recognition(folds, 10 * subjects, WANTED, str(trial)).metrics
        held += _holds(found["accuracy"].ci, true_accuracy)
    return {"accuracy": held / trials}


CASES = {
    "30 subjects, FMR 1%, FNMR 10%": lambda n: fixed_threshold(n, 30, 0.01, 0.1, 0.25),
    "The same, no subject attracts matches": lambda n: fixed_threshold(n, 30, 0.01, 0.1, 0.0),
    "30 subjects, FMR 10%, FNMR 25%": lambda n: fixed_threshold(n, 30, 0.1, 0.25, 0.25),
    "60 subjects, FMR 0.1%, FNMR 2%": lambda n: fixed_threshold(n, 60, 0.001, 0.02, 0.25),
    "Halves of 60 subjects at FMR 1%": groups,
    "30 enrolled and 30 others": lambda n: open_set(n, 30, 30, 3.5),
    "50 enrolled and 100 others": lambda n: open_set(n, 50, 100, 4.5),
    "Ten folds, 90% accurate": lambda n: accuracy(n, 0.9),
    "Ten folds, 98% accurate": lambda n: accuracy(n, 0.98),
}

if __name__ == "__main__":
    for title, case in CASES.items():
        shares = case(int(sys.argv[1]) if sys.argv[1:] else 1000)
        print(f"{title}: {', '.join(f'{k} {v:.1%}' for k, v in shares.items())}", flush=True)
