"""Inputs on which other tools print a wrong number."""

import numpy as np
import pytest
from helpers import FACE, csv_text, faces, values_of, write
from pytest import approx

import faceland_bench as fb
from faceland_bench import BenchError, BenchWarning, metrics
from faceland_bench.imaging import decoding, geometry
from faceland_bench.imaging.crops import standardised, stretched, warp
from faceland_bench.tasks import open_benchmark

RANDOM = np.random.default_rng(0)
GALLERY, SUBJECTS = RANDOM.normal(size=(40, 16)), np.arange(40)
GENUINE, IMPOSTORS = RANDOM.normal(3, 1, 200), RANDOM.normal(0, 1, 1000)


def test_nan_probes_score_zero_and_are_counted():
    match = metrics.match(GALLERY, SUBJECTS, GALLERY * np.nan, SUBJECTS)
    assert (match.rank(1), match.vr_at_far(0.01), match.eer) == (0, 0, 1)
    test = open_benchmark("demo-recognition").test(1)
    vectors = np.where(test.in_gallery[:, None], np.ones((len(test), 4)), np.nan)
    result = fb.score((test.ids, vectors), "demo-recognition", fold=1)
    assert (result["rank1"], result["vr@1e-2"], result.counts["missing"]) == (0, 0, 180)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_equal_scores_and_collapsed_embeddings_score_zero(dtype):
    collapsed = np.tile(RANDOM.normal(size=131), (40, 1)).astype(dtype)
    for match in (
        metrics.match(collapsed, SUBJECTS, collapsed, SUBJECTS),
        metrics.match_scores(np.ones((40, 40), dtype), SUBJECTS, SUBJECTS),
    ):
        assert (match.rank(1), match.vr_at_far(0.1), match.roc_auc) == (0, 0, 0.5)


def test_nan_genuine_scores_are_misses():
    genuine = np.where(np.arange(200) % 10 == 0, np.nan, GENUINE)
    as_misses = metrics.match_lists(np.nan_to_num(genuine, nan=-99), IMPOSTORS).vr_at_far(0.01)
    assert metrics.match_lists(genuine, IMPOSTORS).vr_at_far(0.01) == as_misses
    assert as_misses < metrics.match_lists(GENUINE, IMPOSTORS).vr_at_far(0.01)


def test_a_nan_impostor_is_left_out_and_counted():
    np.savetxt("genuine.txt", GENUINE)
    np.savetxt("impostors.txt", [*IMPOSTORS, np.nan])
    result = fb.score("genuine.txt", impostors="impostors.txt")
    assert result["eer"] == approx(100 * metrics.match_lists(GENUINE, IMPOSTORS).eer)
    assert (result.counts["missing"], result.counts["impostors"]) == (1, 1000)


@pytest.mark.parametrize("increasing", [lambda s: 100 * s + 500, np.exp, np.arctan])
def test_an_increasing_map_changes_nothing(increasing):
    a = metrics.match_lists(GENUINE, IMPOSTORS)
    b = metrics.match_lists(increasing(GENUINE), increasing(IMPOSTORS))
    assert (a.eer, a.roc_auc, a.vr_at_far(0.01)) == (b.eer, b.roc_auc, b.vr_at_far(0.01))


def test_a_far_below_one_impostor_has_a_reason_and_no_value():
    match = metrics.match_lists(GENUINE, IMPOSTORS)
    assert match.vr_at_far(1e-6) is None and match.vr_at_far(1e-3) is not None
    assert "1,000,000 impostor pairs" in match.operating_point(1e-6).reason


def test_ties_at_the_threshold():
    point = metrics.match_lists([0.7, 0.8, 0.8, 0.9], [0.8] * 3 + [0.1] * 7).operating_point(0.2)
    assert (point.vr, point.threshold, point.far, point.impostors) == (0.25, 0.9, 0, 10)


def test_no_interpolation():
    match = metrics.match_lists([0.65, 0.75, 0.85, 0.95], np.arange(10) / 10)
    assert [match.vr_at_far(far) for far in (0.10, 0.17, 0.20)] == [0.5, 0.5, 0.75]


def test_distances_are_noticed():
    np.savetxt("genuine.txt", -GENUINE)
    np.savetxt("impostors.txt", -IMPOSTORS)
    with pytest.warns(BenchWarning, match="--distances"):
        assert fb.score("genuine.txt", impostors="impostors.txt")["eer"] > 80
    right = fb.score("genuine.txt", impostors="impostors.txt", distances=True)
    assert right["eer"] < 15 and not right.diagnosis


def test_probes_without_a_mate_remain_impostors():
    match = metrics.match_scores([[0.8, 0.1], [0.9, 0.2]], ["a", "b"], ["a", "stranger"])
    assert (match.rank(1), match.roc.impostors, list(match.ranks)) == (1, 3, [1, 0])
    assert match.vr_at_far(0.34) == 1 and match.operating_point(0.34).far == approx(1 / 3)


def test_rows_join_by_id():
    truth, ids = faces(20), [f"f{i}" for i in range(20)]
    labels = write("truth.csv", csv_text(ids, truth))
    given = dict(zip(ids[:0:-1], truth[:0:-1] + (3, 4), strict=True))
    with pytest.raises(BenchError, match=r"1 of 20 test images in fold 1 .*\(first: f0\)"):
        fb.score(given, truth=labels)
    result = fb.score(given, truth=labels, allow_missing=True)
    expected = np.mean(500 / np.linalg.norm(truth[1:, 0] - truth[1:, 1], axis=1))
    assert (result["nme"], result.counts["missing"]) == (approx(expected), 1)
    assert values_of(result) == values_of(fb.score(given | {"f0": None}, truth=labels))


def test_nan_errors_are_failures():
    assert metrics.failure_rate([0.01, np.nan]) == 0.5
    assert metrics.auc([0.0, np.nan]) == 0.5
    assert metrics.ced([0.01, np.nan])[1].tolist() == [0.5]


def test_one_wild_error_leaves_the_area_exact():
    assert metrics.auc([0.042] * 9999 + [1e6]) == approx(0.58 * 0.9999, abs=1e-12)


def test_a_perfect_model():
    assert metrics.auc(np.zeros(7)) == 1


def test_five_errors_by_hand():
    table = metrics.error_statistics([0.02, 0.04, 0.06, 0.10, 0.15])
    assert table == approx(
        {"nme": 0.074, "std": 0.0463033, "median": 0.06, "mad": 0.04, "mean_ad": 0.0408,
         "max": 0.15, "auc": 0.36, "fr": 0.2}, abs=1e-7,
    )  # fmt: skip


def test_unsigned_coordinates_do_not_wrap():
    truth = (FACE + 300).astype(np.uint16)[None]
    predicted = truth - np.array([3, 4], np.uint16)
    assert metrics.normalised_errors(truth, predicted, [100]) == approx([0.05])


def test_an_empty_set_and_a_zero_eye_distance_are_errors():
    with pytest.raises(BenchError, match="empty"):
        metrics.normalised_errors(np.zeros((0, 5, 2)), np.zeros((0, 5, 2)), [])
    truth = faces(3)
    truth[1, 1] = truth[1, 0]
    with pytest.raises(BenchError, match=r"zero eye distance.*\(b\)"):
        fb.score((list("abc"), truth), truth=(list("abc"), truth))


def test_annotations_on_one_line_are_degenerate():
    line = np.array([[[t, 2 * t]] for t in (0.1, 1.3, 2.2, 3.9)]) + 300
    assert np.isnan(metrics.mahalanobis(line, [[350, 300]])).all()


def test_a_narrow_16_bit_frame_keeps_its_contrast():
    frame = np.linspace(51_241, 52_181, 64 * 64).reshape(64, 64).astype(np.uint16)
    decoding.write_image("frame.png", frame)
    read = decoding.read_image("frame.png")
    assert np.array_equal(read, frame)
    assert len(np.unique(stretched(read))) == 256
    half_outside = warp(read, geometry.box_maps(np.array([-30, -30, 60, 60.0]), 32), 32)
    assert half_outside.min() >= 51_241 and standardised(half_outside).std() == approx(1)
