"""Fixed thresholds, open sets, accuracy and templates, against trying every threshold."""

import numpy as np
import pytest
from pytest import approx

from faceland_bench import BenchError, metrics
from faceland_bench.metrics import similarity
from faceland_bench.metrics.templates import pool
from faceland_bench.metrics.thresholds import cross_validated
from faceland_bench.metrics.trials import SeparateTrials

seeds = pytest.mark.parametrize("seed", range(20))


def tied_lists(random, lead=3):
    genuine = random.integers(0, 8, random.integers(5, 30)) + float(lead)
    genuine[1:][random.random(len(genuine) - 1) < 0.1] = np.nan
    return genuine, random.integers(0, 8, random.integers(20, 200)).astype(float)


def rates(genuine, impostors, threshold):
    return np.mean(impostors >= threshold), 1 - np.mean(genuine >= threshold)


def halfway_cuts(*lists):
    """A threshold below each distinct score, from the highest down."""
    scores = np.unique(np.concatenate(lists))
    scores = scores[~np.isnan(scores)]
    return np.r_[scores[0], (scores[1:] + scores[:-1]) / 2][::-1]


@seeds
def test_thresholds_with_ties(seed, monkeypatch):
    monkeypatch.setattr(similarity, "BLOCK_PAIRS", 16 if seed % 2 else 1000)
    random = np.random.default_rng(seed)
    genuine, impostors = tied_lists(random, lead=seed % 10)
    if seed % 3 == 0:
        impostors = impostors + random.random(len(impostors))
    match = metrics.match_lists(genuine, impostors)
    cuts = halfway_cuts(genuine, impostors)
    gaps = [round(abs(np.subtract(*rates(genuine, impostors, cut))), 12) for cut in cuts]
    assert match.threshold() == approx(cuts[np.argmin(gaps)])
    for far in (0.05, 0.2, 0.29, 1.0):
        scores = np.r_[genuine, impostors, np.nextafter(impostors.max(), np.inf)]
        within = [s for s in scores[~np.isnan(scores)] if np.mean(impostors >= s) <= far + 1e-12]
        threshold = match.threshold(far)
        assert match.error_rates(threshold) == approx(rates(genuine, impostors, min(within)))
        assert match.error_rates(threshold)[1] == approx(1 - match.vr_at_far(far))
        assert threshold in within


def test_thresholds_of_distances_are_distances():
    match = metrics.match_lists([1, 2, 5], [4, 6, 7, 8], distances=True)
    assert (match.threshold(), match.threshold(0.25), match.threshold(0.1)) == (4.5, 5, None)
    assert match.error_rates(4.5) == approx((1 / 4, 1 / 3))
    assert match.operating_point(0.25).threshold == 5


@seeds
def test_open_set_identification_with_ties(seed, monkeypatch):
    monkeypatch.setattr(similarity, "BLOCK_PAIRS", 50 if seed % 2 else 10_000)
    random = np.random.default_rng(seed)
    gallery, probes = np.r_[np.arange(6), random.integers(0, 6, 4)], random.integers(0, 12, 80)
    same = probes[:, None] == gallery
    scores = random.integers(0, 6, same.shape) + random.integers(0, 5, (80, 1)) + 3.0 * same
    scores[random.random(80) < 0.1] = np.nan
    mated = same.any(axis=1)
    mate, rival = (np.where(keep, scores, -np.inf).max(axis=1) for keep in (same, ~same))
    alarms = rival[~mated & ~np.isnan(rival)]
    match = metrics.match_scores(scores, gallery, probes)
    for fpir in (0.05, 0.1, 0.3, 1.0):
        allowed = [cut for cut in np.arange(20) if np.mean(alarms >= cut) <= fpir + 1e-12]
        expected = np.mean(((mate > rival) & (mate >= min(allowed)))[mated])
        assert match.tpir_at_fpir(fpir) == approx(expected)
    assert match.tpir_at_fpir(0.01) is None


def test_a_closed_set_has_no_tpir():
    with pytest.raises(BenchError, match="no mate"):
        metrics.match_scores([[1, 0], [0, 1]], [1, 2], [2, 1]).tpir_at_fpir(1)


@seeds
def test_each_folds_threshold_is_the_best_on_the_others(seed):
    random = np.random.default_rng(seed)
    folds = [tied_lists(random, lead=seed % 8) for _ in range(2 + seed % 3)]
    found = cross_validated([SeparateTrials(*fold) for fold in folds])
    for number, threshold in enumerate(found):
        others = folds[:number] + folds[number + 1 :]
        genuine, impostors = (np.concatenate(side) for side in zip(*others, strict=True))
        cuts = np.r_[np.inf, halfway_cuts(genuine, impostors)]
        right = [np.sum(genuine >= cut) + np.sum(impostors < cut) for cut in cuts]
        assert threshold == cuts[np.argmax(right)]


def test_pooling_by_hand():
    # A video's two frames count as one medium beside the photograph; the NaN is left out.
    vectors = np.array([[2, 0], [0, 5], [0, 0.1], [np.nan, 1], [0, 0]])
    rows, templates, media = np.array([[0, 1, 2, 3, 4, -1], [0, 0, 0, 0, 1, 1], [1, 1, 0, 1, 1, 2]])
    pooled, failed = pool(vectors, rows, templates, media)
    assert pooled.tolist() == [[0.5, 1.5], [0, 0]] and failed.tolist() == [0, 0, 0, 1, 1, 1]


def test_pooling_many_templates_equals_a_loop():
    random = np.random.default_rng(0)
    vectors = random.normal(size=(3000, 8))
    templates, media = random.permutation(3000) % 200, random.integers(0, 4, 3000)
    units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    expected = [
        sum(units[own & (media == m)].mean(axis=0) for m in set(media[own]))
        for own in (templates == template for template in range(200))
    ]
    assert pool(vectors, np.arange(3000), templates, media)[0] == approx(np.array(expected))


@pytest.mark.parametrize("count", [50, 5000])
def test_listed_cosines_are_the_same_one_by_one_or_from_a_product(count, monkeypatch):
    monkeypatch.setattr(similarity, "BLOCK_PAIRS", 1000)
    random = np.random.default_rng(0)
    cosine = similarity.Cosine(random.normal(size=(90, 16)), random.normal(size=(70, 16)))
    rows, columns = random.integers(0, 70, count), random.integers(0, 90, count)
    assert np.array_equal(cosine.pairs(rows, columns), cosine.block(slice(0, 70))[rows, columns])
