"""How often the 95% intervals hold the truth, and how often equal systems are called different.

python benchmarks/simulation.py [TRIALS]. Each trial has 30 subjects whose frames are correlated.
"""

import sys
from statistics import NormalDist

import numpy as np

from faceland_bench import metrics
from faceland_bench.metrics.impostor_sample import ImpostorSample
from faceland_bench.metrics.match_replicates import MatchReplicates
from faceland_bench.metrics.resampling import Bootstrap, interval, paired_p, rate_interval
from faceland_bench.metrics.survey import survey

SUBJECTS, FRAMES = 30, 20
WHO = np.repeat(np.arange(SUBJECTS), FRAMES)
TRUE_NME = 0.04 * np.exp((0.25**2 + 0.3**2) / 2)
_SHARE = 0.5  # of a genuine score's variance that is the subject's


def _errors(random: np.random.Generator, shared: np.ndarray | None = None) -> np.ndarray:
    own = random.normal(0, 0.25, SUBJECTS)
    level = own if shared is None else (own + shared) / 2**0.5
    return 0.04 * np.exp(level[WHO] + random.normal(0, 0.3, len(WHO)))


def nme_coverage(trials: int) -> float:
    random, held = np.random.default_rng(0), 0
    for trial in range(trials):
        replicates = Bootstrap(SUBJECTS, str(trial)).means(WHO, _errors(random))
        low, high = interval(replicates, SUBJECTS)
        held += low <= TRUE_NME <= high
    return held / trials


def _scores(random: np.random.Generator, lead: float) -> np.ndarray:
    """Impostors are N(0, 1), partly shared by a subject's probes; mates are N(lead, 1)."""
    people = random.normal(0, 0.3, (SUBJECTS, 1)) + random.normal(0, 0.5, (SUBJECTS, SUBJECTS))
    scores = people[WHO] + random.normal(0, 0.66**0.5, (len(WHO), SUBJECTS))
    mates = random.normal(0, _SHARE**0.5, SUBJECTS)[WHO] + random.normal(0, _SHARE**0.5, len(WHO))
    scores[np.arange(len(WHO)), WHO] = lead + mates
    return scores


def _lead_for(key: str, rate: float) -> float:
    if key == "vr":
        return NormalDist().inv_cdf(0.99) + NormalDist().inv_cdf(rate)
    random, count = np.random.default_rng(1), 200_000
    rivals = random.normal(0, 0.3, count) + random.normal(0, 0.91**0.5, (count, SUBJECTS - 1)).max(
        axis=1
    )
    return float(np.quantile(rivals - random.normal(size=count), rate))


def refitted(match: metrics.Match, fars: list[float], bootstrap: Bootstrap) -> tuple:
    sample = ImpostorSample(match.trials.pairs)
    survey(match.trials, sample)
    replicates = MatchReplicates(match.trials, sample, bootstrap)
    return list(map(replicates.vr, fars)), replicates.eer(), replicates.area()


def rate_coverage(key: str, rate: float, trials: int) -> float:
    random, lead, held = np.random.default_rng(2), _lead_for(key, rate), 0
    for trial in range(trials):
        match = metrics.match_scores(_scores(random, lead), np.arange(SUBJECTS), WHO)
        bootstrap = Bootstrap(SUBJECTS, str(trial))
        if key == "vr":
            value = match.vr_at_far(0.01)
            replicates = refitted(match, [0.01], bootstrap)[0][0]
        else:
            value, replicates = match.rank(1), bootstrap.means(WHO, match.ranks == 1)
        low, high = rate_interval(value, replicates, SUBJECTS, len(WHO), SUBJECTS)
        held += low <= rate <= high
    return held / trials


def false_alarms(trials: int, by_frame: bool = False) -> float:
    random, called = np.random.default_rng(3), 0
    who = np.arange(len(WHO)) if by_frame else WHO
    for trial in range(trials):
        shared, bootstrap = random.normal(0, 0.25, SUBJECTS), Bootstrap(who.max() + 1, str(trial))
        gap = _errors(random, shared) - _errors(random, shared)
        called += (
            paired_p(gap.mean(), bootstrap.means(who, gap), bootstrap.units, bootstrap.units) < 0.05
        )
    return called / trials


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 1000
    print(f"NME covered: {nme_coverage(count):.1%}")
    for name in ("rank1", "vr"):
        print(
            name,
            {rate: f"{rate_coverage(name, rate, count):.1%}" for rate in (0.6, 0.75, 0.9, 0.98)},
        )
    print(
        f"Called different: {false_alarms(count):.1%} by subject, "
        f"{false_alarms(count, True):.1%} by frame"
    )
