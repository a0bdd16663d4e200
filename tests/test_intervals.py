import numpy as np
import pytest
import simulation
from helpers import brute_force
from pytest import approx
from scipy.special import stdtrit

from faceland_bench import metrics
from faceland_bench.metrics import impostor_sample, resampling
from faceland_bench.metrics.landmark_replicates import landmark_replicates
from faceland_bench.metrics.resampling import Bootstrap, holm, paired_p, rate_interval


def test_nme_coverage():
    assert 0.91 <= simulation.nme_coverage(500) <= 0.98


@pytest.mark.parametrize("key", ["rank1", "vr"])
@pytest.mark.parametrize("rate", [0.6, 0.9])
def test_rate_coverage(key, rate):
    assert simulation.rate_coverage(key, rate, 80) >= 0.88


def test_equal_systems_are_rarely_called_different_unless_frames_are_resampled():
    assert 0.03 <= simulation.false_alarms(1000) <= 0.07
    assert simulation.false_alarms(50, by_frame=True) > 0.25


@pytest.mark.parametrize("seed", range(4))
def test_refitted_thresholds_equal_weighted_brute_force(seed):
    random = np.random.default_rng(seed)
    gallery, probes = np.arange(24) // 2, random.integers(0, 13, 40)
    scores = random.normal(size=(40, 24)) + 2 * (probes[:, None] == gallery)
    scores = scores.round(seed)
    scores[3] = np.nan
    gallery, probes = np.r_[gallery], np.r_[probes[:-1], 12]
    match, bootstrap = metrics.match_scores(scores, gallery, probes), Bootstrap(13, "seed")
    rates, eer, area = simulation.refitted(match, [0.03, 0.2], bootstrap)
    for column in range(20):
        expected = brute_force(scores, gallery, probes, [0.03, 0.2], bootstrap.weights[:, column])
        assert [rate[column] for rate in rates] == approx(expected["vr"])
        assert eer[column] == approx(expected["eer"])
        assert area[column] == approx(expected["area"], abs=0.03)


def test_thinning_the_lower_impostors_leaves_the_spread(monkeypatch):
    random, probes = np.random.default_rng(0), np.arange(1500) % 100
    scores = random.normal(size=(1500, 100)) + random.normal(2, 0.5, 100) * (
        probes[:, None] == np.arange(100)
    )
    match, bootstrap = metrics.match_scores(scores, np.arange(100), probes), Bootstrap(100, "seed")
    thin = simulation.refitted(match, [0.2], bootstrap)
    monkeypatch.setattr(impostor_sample, "KEPT", 1 << 20)
    full = simulation.refitted(match, [0.2], bootstrap)
    for a, b in ((thin[0][0], full[0][0]), (thin[1], full[1]), (thin[2], full[2])):
        assert a.std() == approx(b.std(), rel=0.05) and abs(a.mean() - b.mean()) < 0.3 * b.std()


def test_landmark_replicates_equal_repeating_the_subjects():
    random, who = np.random.default_rng(0), np.arange(3000) % 12
    errors = random.lognormal(-3, 0.3, 3000) * random.lognormal(0, 0.2, 12)[who]
    errors[::50] = np.nan
    bootstrap = Bootstrap(12, "seed")
    table = landmark_replicates(errors, who, 0.1, bootstrap)
    for column in range(10):
        expected = metrics.error_statistics(
            np.repeat(errors, bootstrap.weights[who, column].astype(int))
        )
        for key, replicates in table.items():
            binned = key in ("median", "mad", "mean_ad")
            assert replicates[column] == approx(expected[key], rel=0.01 if binned else 1e-9)


def test_grouping_many_subjects_keeps_the_standard_error():
    values = np.sort(np.random.default_rng(0).normal(size=20_000))
    replicates = Bootstrap(20_000, "seed").means(np.arange(20_000), values)
    assert replicates.std() == approx(20_000**-0.5, rel=0.1)


def test_a_perfect_rate_has_wilsons_interval_on_the_subjects():
    assert rate_interval(1.0, np.ones(1000), 30, 600, 30) == approx((30 / (30 + 1.959964**2), 1))


def test_p_is_no_smaller_than_a_sign_test_allows():
    assert paired_p(0.0, np.zeros(1000), 30, 0) == 1
    assert paired_p(5.0, np.full(1000, 5.0), 30, 4) == 0.125


def test_holm_by_hand():
    assert holm(np.array([0.04, 0.01, 0.03, 0.9])) == approx([0.09, 0.04, 0.09, 0.9])


def test_the_t_quantile_is_scipys():
    freedoms = np.arange(1, resampling.MOST_UNITS)
    own = [resampling.t_quantile(int(freedom)) for freedom in freedoms]
    assert own == pytest.approx(stdtrit(freedoms, 0.975), rel=1e-10)
