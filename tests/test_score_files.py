"""A NaN never helps, and an image is never its own genuine match."""

import numpy as np
import pytest
from helpers import values_of, write
from pytest import approx

import faceland_bench as fb
from faceland_bench import BenchError, metrics

RANDOM, SUBJECTS = np.random.default_rng(0), np.repeat(np.arange(10), 4)
VECTORS = RANDOM.normal(size=(10, 16))[SUBJECTS] + RANDOM.normal(0, 1.5, (40, 16))
VECTORS /= np.linalg.norm(VECTORS, axis=1, keepdims=True)
SCORES = VECTORS @ VECTORS.T
HEADER = "bio_ref_subject_id,bio_ref_template_id,probe_subject_id,probe_template_id,score\n"
PROBES, GALLERY = np.flatnonzero(np.arange(40) % 4), np.arange(0, 40, 4)
forms = pytest.mark.parametrize("form", ["csv", "txt"])


def scored(form, scores, pairs):
    lines = (f"s{SUBJECTS[b]},i{b},s{SUBJECTS[a]},i{a},{scores[a, b]}\n" for a, b in pairs)
    text = "".join(lines)
    return fb.score(write(f"a.{form}", HEADER + text if form == "csv" else text.replace(",", " ")))


@forms
def test_a_nan_fails_its_probe_as_in_a_matrix(form):
    holes = np.where(SCORES[np.arange(40), 4 * SUBJECTS][:, None] < SCORES, np.nan, SCORES)
    result = scored(form, holes, [(a, b) for a in PROBES for b in GALLERY])
    matrix = metrics.match_scores(holes[PROBES][:, GALLERY], SUBJECTS[GALLERY], SUBJECTS[PROBES])
    assert (result["rank1"], result["eer"]) == approx((100 * 8 / 30, 100 * matrix.eer))


@forms
def test_a_reference_that_failed_costs_only_its_own_probes(form):
    vectors, scores = VECTORS.copy(), SCORES.copy()
    vectors[0] = scores[:, 0] = np.nan
    result = scored(form, scores, [(a, b) for a in PROBES for b in GALLERY])
    same = metrics.match(vectors[GALLERY], SUBJECTS[GALLERY], vectors[PROBES], SUBJECTS[PROBES])
    assert (result["rank1"], result["eer"]) == approx((100 * same.rank(1), 100 * same.eer))


def test_nan_in_place_of_the_high_impostors_is_refused():
    impostors = np.where(np.arange(1000) < 950, np.arange(1000), np.nan)
    with pytest.raises(BenchError, match="50 of 1,000 impostor scores are NaN"):
        metrics.match_lists(np.arange(900, 1100), impostors)


@forms
def test_an_image_is_not_its_own_match_in_a_file(form):
    pairs = [(a, b) for a in range(40) for b in range(40)]
    every, others = (
        scored(form, SCORES, pairs),
        scored(form, SCORES, [p for p in pairs if p[0] != p[1]]),
    )
    assert every["rank1"] == 42.5 and values_of(every) == values_of(others)
    assert every.signature == others.signature and "40 pairs compare" in every.notes[0]


def test_an_image_is_not_its_own_match_in_a_matrix():
    others = ~np.eye(40, dtype=bool)
    same = SUBJECTS[:, None] == SUBJECTS
    lists = metrics.match_lists(SCORES[same & others], SCORES[~same])
    for match in (
        metrics.match_scores(SCORES, SUBJECTS, SUBJECTS),
        metrics.match_scores(1 - SCORES, SUBJECTS, SUBJECTS, distances=True),
        metrics.match(VECTORS, SUBJECTS, VECTORS, SUBJECTS),
    ):
        assert (match.rank(1), match.eer, match.roc_auc) == approx(
            (0.425, lists.eer, lists.roc_auc)
        )
