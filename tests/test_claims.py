import numpy as np
import pytest
from helpers import FACE, csv_text, write
from pytest import approx
from scipy.optimize import brentq
from sklearn.metrics import roc_curve

import faceland_bench as fb
from faceland_bench import metrics
from faceland_bench.metrics import conventions, similarity


@pytest.fixture
def claimed(fbench):
    """Eyes 60 px apart in bounds of 60 × 60; the faces are 3, 3 and 4.5 px off."""
    truth, ids = np.stack([FACE + 100] * 3), list("abc")
    write("truth.csv", csv_text(ids, truth))
    write("mine.csv", csv_text(ids, truth + np.array([[[3, 0]], [[0, 3]], [[0, -4.5]]])))
    return lambda claim, *more, **how: fbench(
        "score", "mine.csv", "--truth", "truth.csv", "--claim", claim, *more, **how
    )


@pytest.mark.parametrize(
    ("claim", "said"),
    [
        ("nme=5.83", "nme=5.83 reproduces. Here it is 5.8333."),
        ("NME = 5,8 %", "nme=5.8 reproduces."),
        ("nme=4.12", "only with --normaliser diagonal (4.1248). Here it is 5.8333."),
        ("nme=0.0583", "only with a fraction for percent"),
        ("std=1.443", "only with ddof 1 (1.44338)"),
        ("mad=1.11", "only with the mean deviation"),
        ("auc=27.08", "only with --threshold 0.08 (27.0833)"),
        ("nme=4.10", "does not reproduce under any convention tried."),
        ("nme=4.10", "The nearest is with --normaliser diagonal"),
    ],
)
def test_landmark_claims_by_hand(claimed, claim, said):
    assert said in claimed(claim).stdout.splitlines()[-1]


def test_a_claim_changes_no_figure_and_keeps_out_of_csv(claimed, fbench):
    done = claimed("nme=4.12", "--format", "csv")
    assert "diagonal" in done.stderr
    assert done.stdout == fbench("score", "mine.csv", "--truth", "truth.csv", "--format=csv").stdout


@pytest.mark.parametrize(
    ("claim", "message"),
    [("3.72", "such as nme=3.72"), ("nme=nan", "such as"), ("nm=3", "Did you mean nme?")],
)
def test_bad_claims(claimed, claim, message):
    claimed(claim, fails=message)


def test_the_spread_over_folds(predictions):
    folds = [f.metrics["nme"] for f in fb.score(predictions(), "demo-landmarks").folds]
    spreads = (np.std(folds), np.std(folds, ddof=1))
    claims = [f"nme={np.mean(folds):.2f}+-{spread:.4f}" for spread in spreads]
    same, other = fb.score(predictions(), "demo-landmarks", claim=claims).claims
    assert "reproduces. " in same and "only with ddof 1 over folds" in other


def test_all_points_where_five_were_scored():
    truth = np.random.default_rng(0).uniform(0, 200, (4, 68, 2))
    guess = truth + np.where(np.arange(68) < 17, 8.0, 0)[:, None] * [1, 0]
    claim = {"nme": f"{np.mean(200 / np.linalg.norm(truth[:, 36] - truth[:, 45], axis=1)):.3f}"}
    [said] = fb.score((range(4), guess), truth=(range(4), truth), scheme=5, claim=claim).claims
    assert "only with all 68 points and --normaliser corners" in said


def test_a_claimed_far_is_added():
    write("same.txt", "0.65\n0.75\n0.85\n0.95\n")
    write("other.txt", "".join(f"0.{n}\n" for n in range(10)))
    claims = ["vr@0.17=50", "vr@0.17=75", "vr@1e-6=9"]
    ours, nearest, absent = fb.score("same.txt", impostors="other.txt", claim=claims).claims
    assert "reproduces. " in ours and "nearest the target FAR, as in pyeer (75.00)" in nearest
    assert "Here it is undefined" in absent


@pytest.mark.parametrize("seed", range(30))
def test_the_rules_against_scikit_learn(seed, monkeypatch):
    monkeypatch.setattr(similarity, "BLOCK_PAIRS", 300)
    random = np.random.default_rng(seed)
    gallery, probes = np.arange(20), random.integers(0, 20, 60)
    same = probes[:, None] == gallery
    scores = (random.normal(size=same.shape) + 2 * same).round(1 + seed % 4)
    match, far = metrics.match_scores(scores, gallery, probes), random.choice([0.004, 0.013, 0.7])
    thin, every = (
        roc_curve(same.ravel(), scores.ravel(), drop_intermediate=drop) for drop in (True, False)
    )

    def nearest(false, true, _):
        return true[abs(false - far) == abs(false - far).min()].max()

    cuts = [cut for cut in scores[~same] if np.mean(scores[~same] >= cut) <= far]
    assert list(conventions.other_vrs(match.trials, match.roc.impostors, far).values()) == approx(
        [
            thin[1][thin[0] > far][0],
            nearest(*thin),
            nearest(*every),
            np.interp(far, *every[:2]),
            np.mean(scores[same] >= min(cuts, default=scores[~same].max() + 1e-9)),
        ]
    )
    eer = brentq(lambda x: 1 - x - np.interp(x, *every[:2]), 0, 1)
    assert list(conventions.other_eers(match.roc).values()) == approx([eer, 1 - eer])
