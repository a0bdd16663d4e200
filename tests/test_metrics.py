import numpy as np
import pytest
from helpers import brute_force, faces
from pytest import approx
from scipy import stats
from scipy.spatial.distance import mahalanobis
from sklearn.metrics import roc_auc_score
from sklearn.metrics.pairwise import cosine_similarity

from faceland_bench import BenchError, metrics, schemes
from faceland_bench.metrics import similarity
from faceland_bench.metrics.arrays import shared_codes
from faceland_bench.metrics.matching import Match
from faceland_bench.metrics.trials import ListTrials

FARS = (0.02, 0.1, 0.29, 1.0)


def agrees(match, expected):
    assert [match.vr_at_far(far) for far in FARS] == approx(expected["vr"])
    assert [match.rank(k) for k in (1, 2, 5)] == approx(
        [np.mean(expected["ranks"] <= k) for k in (1, 2, 5)]
    )
    assert (match.eer, match.roc_auc) == approx((expected["eer"], expected["area"]))


def labels(random):
    """Several mates a probe, and some probes with none."""
    gallery = np.r_[np.arange(8), random.integers(0, 8, random.integers(0, 12))]
    return random.permutation(gallery), np.r_[0, random.integers(0, 10, 29)]


@pytest.mark.parametrize("seed", range(25))
def test_matrices_and_lists_with_heavy_ties(seed, monkeypatch):
    monkeypatch.setattr(similarity, "BLOCK_PAIRS", 50 if seed % 2 else 10_000)
    random = np.random.default_rng(seed)
    gallery, probes = labels(random)
    scores = random.integers(0, 4, (30, len(gallery))) + 2.0 * (probes[:, None] == gallery)
    scores[random.random(30) < 0.1] = np.nan
    expected = brute_force(scores, gallery, probes, FARS)
    agrees(metrics.match_scores(scores, gallery, probes), expected)
    rows, columns = random.permutation(30), random.permutation(len(gallery))
    shuffled = -scores[rows][:, columns]
    agrees(metrics.match_scores(shuffled, gallery[columns], probes[rows], distances=True), expected)
    row, column = np.repeat(np.arange(30), len(gallery)), np.tile(columns, 30)
    agrees(Match(ListTrials(scores[row, column], probes[row], gallery[column], row)), expected)


@pytest.mark.parametrize("seed", range(25))
def test_binary_codes_tie_exactly_with_failed_embeddings(seed):
    random = np.random.default_rng(seed)
    gallery, probes = labels(random)
    codes = random.choice([-1, 1], (10, 11))
    known, unknown = (
        codes[s] * random.choice([1, -1], (len(s), 11), p=[0.85, 0.15]) for s in (gallery, probes)
    )
    scores = (unknown @ known.T).astype(float)
    known, unknown = known.astype(np.float32) * 3, unknown.astype(np.float32) * 1e30
    known[1], unknown[3], unknown[4, 0] = 0, np.nan, np.inf
    scores[:, 1] = scores[3:5] = np.nan
    agrees(
        metrics.match(known, gallery, unknown, probes), brute_force(scores, gallery, probes, FARS)
    )


@pytest.mark.parametrize("offset", [0, 30, 3000])
@pytest.mark.parametrize("noise", [0.5, 1.2, 4])
def test_nearly_parallel_embeddings_against_scikit_learn(noise, offset, monkeypatch):
    monkeypatch.setattr(similarity, "BLOCK_PAIRS", 30_000)
    random = np.random.default_rng(1)
    gallery, probes = np.arange(240) // 2, random.integers(0, 125, 900)
    centres = random.normal(size=(125, 48)) + offset
    known, unknown = (
        (centres[s] + noise * random.normal(size=(len(s), 48))).astype(np.float32)
        for s in (gallery, probes)
    )
    match = metrics.match(known, gallery, unknown, probes)
    scores = cosine_similarity(unknown.astype(float), known.astype(float))
    area = roc_auc_score((probes[:, None] == gallery).ravel(), scores.ravel())
    assert match.roc_auc == approx(area, abs=1e-4 if offset > 100 else 1e-7)


def test_labels_may_be_text_or_numbers():
    a, b = shared_codes(["007", "7"], np.array([7, 8]))
    assert a[1] == b[0] != a[0]


@pytest.mark.parametrize(
    "call",
    [
        lambda: metrics.match([[1, 0]], ["a"], [[1, 0]], ["b"]),
        lambda: metrics.match([[1, 0]], ["a"], [[1, 0, 0]], ["a"]),
        lambda: metrics.match([[1, 0]], ["a", "b"], [[1, 0]], ["a"]),
        lambda: metrics.match_lists([], [1]),
        lambda: metrics.match_lists([1], [0]).vr_at_far(0),
        lambda: metrics.match_lists([1], [0]).rank(1),
        lambda: metrics.auc([0.1], 8),
        lambda: metrics.normalised_errors(faces(2), faces(3), [1, 1]),
        lambda: metrics.normalised_errors(faces(1) * np.nan, faces(1), [1]),
    ],
)
def test_bad_arguments(call):
    with pytest.raises(BenchError):
        call()


@pytest.mark.parametrize("points", [5, 68])
def test_errors_across_chunks(points):
    random = np.random.default_rng(0)
    truth, predicted = random.normal(size=(2, 7001, points, 2))
    scale = random.uniform(1, 2, 7001)
    predicted[5, 0, 0], predicted[7000, -1, 1] = np.nan, np.inf
    expected = np.linalg.norm(predicted - truth, axis=2) / scale[:, None]
    expected[[5, 7000]] = np.nan
    np.testing.assert_allclose(metrics.point_errors(truth, predicted, scale), expected)
    np.testing.assert_allclose(metrics.normalised_errors(truth, predicted, scale), expected.mean(1))


def test_the_area_is_that_of_the_ced():
    errors = np.random.default_rng(0).integers(0, 15, 50) / 100
    steps, shares = metrics.ced(errors)
    widths = np.diff(np.minimum(steps, 0.1), append=0.1)
    assert metrics.auc(errors) == approx(widths @ shares / 0.1)


def test_mahalanobis_and_its_cuts_against_scipy():
    cloud, point = np.random.default_rng(0).normal(size=(10, 1, 2)), np.array([[1.5, -2]])
    expected = mahalanobis(point[0], cloud.mean(0)[0], np.linalg.inv(np.cov(cloud[:, 0].T))) ** 2
    assert metrics.mahalanobis(cloud, point) == approx([expected])
    assert metrics.mahalanobis(cloud, point * np.nan) == [np.inf]
    assert metrics.chi2_cut(0.99) == approx(stats.chi2.ppf(0.99, 2))
    assert metrics.hotelling_cut(0.95, 10) == approx(2 * 99 / 80 * stats.f.ppf(0.95, 2, 8))


def test_class_variances_by_hand():
    # Means 1 and 10, overall mean 4: intra (1 + 0) / 2, inter (9 + 36) / 3.
    assert metrics.class_variances([[0], [10], [2]], ["a", "b", "a"]) == approx((0.5, 15))


def test_normalisers_by_hand():
    shape = np.zeros((68, 2))
    shape[36:42, 0], shape[42:48, 0], shape[8] = [1, 2, 2, 3, 2, 2], [5, 6, 6, 7, 6, 6], (0, 24)
    lengths = [schemes.named("68").normaliser(shape, kind) for kind in schemes.NORMALISERS]
    assert lengths == approx([4, 6, (7 * 24) ** 0.5, 25])


@pytest.mark.parametrize(
    "scheme",
    [s for s in schemes.SCHEMES.values() if s.mirror and all(s.five)],
    ids=lambda s: s.name,
)
def test_mirroring_commutes_with_reduction(scheme):
    shape = np.random.default_rng(0).normal(size=(scheme.count, 2))
    assert sorted(scheme.mirror) == list(range(scheme.count))
    assert scheme.to_five(shape[scheme.mirror]) == approx(scheme.to_five(shape)[[1, 0, 2, 4, 3]])


def test_106_points_are_never_guessed():
    with pytest.raises(BenchError, match="106-lapa or --scheme 106-insightface"):
        schemes.resolve(106)
    shape = np.arange(106.0)[:, None] * [1, 1]
    assert schemes.resolve(106, "106-insightface").to_five(shape)[2:, 0].tolist() == [80, 52, 61]
    assert schemes.resolve(106, "106-lapa").to_five(shape)[:, 0].tolist() == [
        69.5,
        78.5,
        60,
        84,
        90,
    ]
