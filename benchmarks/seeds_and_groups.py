"""How often equal methods with several seeds are called different, and how often the intervals of
means over seeds and of groups hold the truth.

python benchmarks/seeds_and_groups.py [seeds] [landmark_groups] [detection_groups]
"""

import warnings
from collections import Counter
from collections.abc import Callable
from functools import cache

import numpy as np
from detection import simulated_subjects
from timing import run

import faceland_bench as fb
from faceland_bench.datasets import Manifest
from faceland_bench.metrics.resampling import Bootstrap, interval, paired_p
from faceland_bench.metrics.seeds import OverSeeds, difference_test, mean_interval

SUBJECTS = 30
_OF_SUBJECTS, _OF_INTERACTION = 0.5, 0.7
"""Standard deviations: of a method's level on a subject, and of one seed's about that."""
NONE, SMALL, LARGE = 0.0, 0.1, 1.0
"""Of a seed's effect. One seed's figure has a standard error of 0.16 over the subjects."""
_FACE = np.array([[20, 20], [120, 20], [70, 70], [30, 110], [110, 110]], float)


@cache
def _weights(number: int) -> np.ndarray:
    return Bootstrap(SUBJECTS, str(number)).weights / SUBJECTS


def _method(random: np.random.Generator, seeds: int, spread: float) -> np.ndarray:
    """Each seed's figure on each subject. The true mean is 0."""
    levels = random.normal(0, _OF_SUBJECTS, SUBJECTS) + random.normal(0, spread, (seeds, 1))
    return levels + random.normal(0, _OF_INTERACTION, (seeds, SUBJECTS))


def false_positives(
    seeds: tuple[int, int], spreads: tuple[float, float], trials: int
) -> tuple[float, float]:
    """The rate of this test, and that of a test over subjects alone on the seeds' means."""
    random, called = np.random.default_rng(0), np.zeros(2)
    for trial in range(trials):
        methods = [_method(random, *own) for own in zip(seeds, spreads, strict=True)]
        a, b = (
            OverSeeds.of(own.mean(axis=1).tolist(), own @ _weights(trial % 50), SUBJECTS)
            for own in methods
        )
        gap, _, p = difference_test(a, b, SUBJECTS, SUBJECTS)
        called += np.less([p, paired_p(gap, a.replicates - b.replicates, SUBJECTS, SUBJECTS)], 0.05)
    return called[0] / trials, called[1] / trials


def mean_coverage(seeds: int, spread: float, trials: int) -> float:
    random, held = np.random.default_rng(1), 0
    for trial in range(trials):
        method = _method(random, seeds, spread)
        intervals = [interval(own, SUBJECTS) for own in method @ _weights(trial % 50)]
        low, high = mean_interval(method.mean(axis=1).tolist(), intervals)
        held += low <= 0 <= high
    return held / trials


def seeds(trials: int = 4000) -> None:
    cases = [(NONE, NONE), (SMALL, SMALL), (LARGE, LARGE), (LARGE, NONE)]
    print("Called different (over subjects alone), for the seeds' spreads", *cases)
    for counts in ((2, 2), (3, 3), (5, 5), (2, 5), (3, 5), (3, 1), (1, 1)):
        rates = (false_positives(counts, spreads, trials) for spreads in cases)
        print(counts, *(f"{ours:.1%} ({plain:.1%})" for ours, plain in rates), flush=True)
    for count in (2, 3, 5):
        held = (mean_coverage(count, spread, trials) for spread in (NONE, SMALL, LARGE))
        print(f"The mean of {count} seeds is covered:", *(f"{share:.1%}" for share in held))


def _table(subjects: np.ndarray) -> dict[str, list[str]]:
    """The first eight subjects are the group "few", and the others "many"."""
    return {
        "id": [f"face{number}" for number in range(len(subjects))],
        "subject": [str(subject) for subject in subjects],
        "range": ["few" if subject < 8 else "many" for subject in subjects],
    }


def _landmark_result(random: np.random.Generator, subjects: int, frames: int) -> fb.Result:
    """A face's error is log-normal about 6%, and much of its spread is the subject's."""
    who = np.repeat(np.arange(subjects), frames)
    errors = 6 * np.exp(random.normal(0, 0.25, subjects)[who] + random.normal(0, 0.3, len(who)))
    table, points = _table(who), np.tile(_FACE, (len(who), 1, 1))
    predicted = points + errors[:, None, None] * (0.6, 0.8)
    return fb.score((table["id"], predicted), truth=Manifest.of(table, points))


def _detection_result(random: np.random.Generator, subjects: int, frames: int) -> fb.Result:
    faces, boxes, scores = simulated_subjects(random, subjects, frames)
    table = _table(np.repeat(np.arange(subjects), frames))
    found = np.c_[boxes, scores].reshape(2, -1, 5).swapaxes(0, 1)
    return fb.score(
        (table["id"], found), truth=Manifest.of(table, face_boxes=faces), task="detection"
    )


def _group_coverage(simulate: Callable[..., fb.Result], trials: int) -> None:
    """Groups of 8 and of 30 subjects, with 20 frames each. The truth is from 200,000 subjects."""
    random, held = np.random.default_rng(2), Counter()
    with warnings.catch_warnings(action="ignore"):
        true = simulate(random, 200_000, 1)
        for _ in range(trials):
            for group, intervals in simulate(random, 38, 20).group_intervals["range"].items():
                for key, (low, high) in intervals.items():
                    held[group, key] += low <= true[key] <= high
    for (group, key), count in held.items():
        print(f"{key} of {true[key]:.1f}, {group} subjects: covered {count / trials:.1%}")


def landmark_groups(trials: int = 1000) -> None:
    _group_coverage(_landmark_result, trials)


def detection_groups(trials: int = 400) -> None:
    _group_coverage(_detection_result, trials)


if __name__ == "__main__":
    run({case.__name__: case for case in (seeds, landmark_groups, detection_groups)})
