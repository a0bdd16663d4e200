"""Score files and trial lists, whose columns are never guessed."""

import gzip
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from helpers import write
from pytest import approx

import faceland_bench as fb
from faceland_bench import BenchError

PEOPLE = [f"p{number}" for number in range(1, 9)]
IMAGES = [f"{person}/{person}_{shot:04}.jpg" for person in PEOPLE for shot in (1, 2, 3, 4)]
RANDOM = np.random.default_rng(1)
VECTORS = RANDOM.normal(size=(8, 16)).repeat(4, axis=0) + 1.5 * RANDOM.normal(size=(32, 16))
UNIT = dict(zip(IMAGES, VECTORS / np.linalg.norm(VECTORS, axis=1)[:, None], strict=True))
TRIALS = [
    (a, b, int(a[:2] == b[:2]), float(UNIT[a] @ UNIT[b]))
    for b in IMAGES
    for a in IMAGES[::4]
    if "0001" not in b
]


def eer(trials=TRIALS):
    same, scores = (np.array([trial[place] for trial in trials]) for place in (2, 3))
    genuine, impostors, cuts = scores[same == 1], scores[same == 0], np.r_[scores, np.inf][:, None]
    return 100 * np.maximum((impostors >= cuts).mean(1), (genuine < cuts).mean(1)).min()


def saved(row, header=None, name="a.txt", separator=" ", trials=TRIALS):
    rows = [separator.join(map(str, row(*trial))) for trial in trials]
    return write(name, "\n".join([header, *rows] if header else rows))


@pytest.mark.parametrize(
    ("row", "header", "resampled"),
    [
        (lambda a, b, same, s: [f"{s:.18e}", f"{same:.18e}"], None, "pairs"),
        (lambda a, b, same, s: [s, "target" if same else "nontarget"], None, "pairs"),
        (lambda a, b, same, s: ["genuine" if same else "Impostor", s], "label score", "pairs"),
        (lambda a, b, same, s: [-s, bool(same)], "Distance is_same", "pairs"),
        (lambda a, b, same, s: [a, b, same, s], None, "subjects"),
        (lambda a, b, same, s: [a[:2], b[:2], s, same], None, "subjects"),
        (lambda a, b, same, s: [a[3:], b[3:], s, same], "img1 img2 similarity label", "subjects"),
        (lambda a, b, same, s: [a[:2], b[:2], b, s], None, "subjects"),
        (lambda a, b, same, s: [s, b[:2], a[:2]], "score real_id claimed_id", "subjects"),
    ],
)
@pytest.mark.parametrize("separator", [" ", ",", "\t", ";"])
def test_labelled_scores(row, header, resampled, separator):
    result = fb.score(saved(row, header and header.replace(" ", separator), separator=separator))
    assert (result["eer"], result.counts["genuine"]) == (approx(eer()), 24)
    assert result.resampled == resampled and (
        resampled == "pairs" or result.counts["subjects"] == 8
    )


def test_names_with_spaces_are_one_field():
    path = saved(lambda a, b, same, s: [f"Ann {a[:2]}", f"Ann {b[:2]}", b, s], separator=",")
    assert fb.score(path)["eer"] == approx(eer())


@pytest.mark.parametrize("header", [None, ",enrolled,probe,score"])
def test_an_index_is_no_subject(header):
    numbers = iter(range(999))
    path = saved(lambda a, b, same, s: [next(numbers), a[1], b[1], s], header, separator=",")
    with pytest.raises(BenchError, match="--columns"):
        fb.score(path)
    result = fb.score(path, columns="_,reference_subject,probe_subject,score")
    assert result["eer"] == approx(eer())


def two_lists(row, header=None):
    for name, label in (("g.txt", 1), ("i.txt", 0)):
        saved(row, header, name, trials=[trial for trial in TRIALS if trial[2] == label])
    return fb.score("g.txt", impostors="i.txt")


def test_separate_lists():
    assert two_lists(lambda a, b, same, s: [s, a[1], b[1]])["eer"] == approx(eer())
    assert two_lists(lambda a, b, same, s: [f"7,{s}"], ",0")["eer"] == approx(eer())
    with pytest.raises(BenchError, match="pandas' header or a score"):
        two_lists(lambda a, b, same, s: [s], "0")
    with pytest.raises(BenchError, match="several columns that could be the score"):
        two_lists(lambda a, b, same, s: [s, s / 2])


def test_bobs_none_fails_its_probe():
    path = saved(lambda a, b, same, s: [a[:2], b[:2], b, None if b == IMAGES[1] else s])
    counts = fb.score(path).counts
    assert (counts["genuine"], counts["impostors"], counts["failed_probes"]) == (24, 161, 1)


def test_folds_and_groups_are_used():
    halves = [[t for t in TRIALS if (t[1][1] > "4") == late] for late in (False, True)]

    def row(a, b, same, s):
        return [same, s, int(b[1] > "4")]

    assert fb.score(saved(row, "label score fold"))["eer"] == approx(
        np.mean(list(map(eer, halves)))
    )
    grouped = fb.score(saved(row, "label score group"))
    assert [part["eer"] for part in grouped.groups["group"].values()] == approx(
        list(map(eer, halves))
    )
    with pytest.raises(BenchError, match="mixes dev, eval"):
        fb.score(
            saved(lambda a, b, same, s: [same, s, "dev" if b < "p5" else "eval"], "label score set")
        )


@pytest.mark.parametrize(
    "row",
    [
        lambda a, b, same, s: [same, a, b],
        lambda a, b, same, s: [a, b, same],
        lambda a, b, same, s: [a[3:-4], b[3:-4], "target" if same else "nontarget"],
    ],
    ids=["VoxCeleb", "a b label", "Kaldi"],
)
def test_a_trial_list_takes_scores_or_embeddings(row):
    truth = saved(row, name="trials.txt")
    scores = saved(lambda a, b, same, s: [s, b, a], trials=sorted(TRIALS))
    packed = write("scores.gz", gzip.compress(scores.read_bytes()))
    matrix = {
        "probe_ids": IMAGES,
        "gallery_ids": IMAGES,
        "scores": np.inner(*[list(UNIT.values())] * 2),
    }
    results = [
        fb.score(found, truth=truth) for found in (scores, packed, (IMAGES, VECTORS), matrix)
    ]
    assert [result["eer"] for result in results] == approx([eer()] * 4)
    assert {result.signature for result in results} == {results[0].signature}
    assert results[0].counts["subjects"] == 8 and "rank1" not in results[0].metrics


def test_a_pair_without_a_score_is_an_error_or_a_failure():
    truth = saved(lambda a, b, same, s: [a, b, same], name="trials.txt")
    scores = saved(lambda a, b, same, s: [a, b, s], trials=TRIALS[1:])
    with pytest.raises(BenchError, match="1 of 192 pairs have no score"):
        fb.score(scores, truth=truth)
    assert fb.score(scores, truth=truth, allow_missing=True).counts["missing"] == 1


def test_lfws_sets_are_folds():
    genuine, impostors = [t for t in TRIALS if t[2]], [t for t in TRIALS if not t[2]][::7]
    sets = [genuine[:12] + impostors[:12], genuine[12:] + impostors[12:]]

    def row(a, b, same, s):
        return [a[:2], 1, int(b[-8:-4])] if same else [a[:2], 1, b[:2], int(b[-8:-4])]

    truth = saved(row, "2\t12", "pairs.txt", "\t", sets[0] + sets[1])
    result = fb.score((IMAGES, VECTORS), truth=truth)
    assert [fold.metrics["eer"] for fold in result.folds] == approx(list(map(eer, sets)))
    assert fb.leaderboard([result], "site").is_file()


def test_embeddings_in_other_containers():
    truth = saved(lambda a, b, same, s: [a, b, same], name="trials.txt")
    pl.DataFrame({"id": IMAGES, "embedding": VECTORS.tolist()}).write_parquet("a.parquet")
    for name, vector in zip(IMAGES, VECTORS, strict=True):
        Path("each", name).parent.mkdir(parents=True, exist_ok=True)
        np.save(Path("each", name).with_suffix(".npy"), vector)
    rows = (",".join(map(str, [n, n[1], *v])) for n, v in zip(IMAGES, VECTORS, strict=True))
    with pytest.raises(BenchError, match=r"'id,_,e\*16'"):
        fb.score(write("a.csv", "\n".join(rows)), truth=truth)
    for found, columns in (("a.parquet", None), ("each", None), ("a.csv", "id,_,e*16")):
        assert fb.score(found, truth=truth, columns=columns)["eer"] == approx(eer())


@pytest.mark.parametrize(
    ("header", "cause"),
    [
        ("truth score match", "Call those to use"),
        ("x score match", "model's decision"),
        ("label score model", "mixes"),
    ],
)
def test_decisions_and_several_models_are_not_scored(header, cause):
    with pytest.raises(BenchError, match=cause):
        fb.score(saved(lambda a, b, same, s: [same, s, s > 0.2], header))


def test_numbered_images_and_other_spellings():
    number = IMAGES.index
    truth = saved(lambda a, b, same, s: [number(a), number(b), same], name="a.trials")
    scores = saved(lambda a, b, same, s: [number(a), number(b), s], name="a.scores")
    assert fb.score(scores, truth=truth)["eer"] == approx(eer())
    header = "subject_a subject_b y_score fold_id"
    result = fb.score(saved(lambda a, b, same, s: [a[1], f"{b[1]}.0", s, int(b[1]) % 2], header))
    assert (len(result.folds), result.counts["genuine"]) == (2, 24)
