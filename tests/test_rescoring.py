import json
from pathlib import Path

import numpy as np
import pytest
from helpers import write

import faceland_bench as fb
from faceland_bench.tasks import open_benchmark


def rescored(**options):
    fb.leaderboard("in", "site", rescore=True, **options)
    return len(json.loads(Path("site/site.json").read_text())["rescored"])


def submit(subset, values, protocol="demo-landmarks", **options):
    path = write("in/preds.json", dict(zip(subset.ids, values.tolist(), strict=True)))
    fb.score(path, protocol, fold=1, **options).save("in/result.json")


def test_own_splits():
    rows = "".join(f"1,test,synthetic-00{n}\n" for n in range(1, 6))
    splits = write("splits.csv", f"fold,role,subject\n{rows}")
    other = write("other.csv", "fold,role,subject\n1,test,synthetic-001\n")
    test = open_benchmark("demo-landmarks", splits=splits).test(1)
    submit(test, test.points + 0.3, splits=splits)
    with pytest.warns(fb.BenchWarning, match="--splits"):
        assert rescored() == 0
    assert rescored(splits=[other, splits]) == 1


def test_validation_subjects_in_a_named_scheme(demo):
    val = demo.val(1)
    points = np.zeros((len(val), 106, 2))
    points[:, 66:74], points[:, 75:83] = val.points[:, :1], val.points[:, 1:2]
    points[:, [60, 84, 90]] = val.points[:, 2:]
    submit(val, points + 0.3, validation=True, scheme="106-lapa")
    assert rescored() == 1


def test_a_distance_matrix():
    test = open_benchmark("demo-recognition").test(1)
    known, unknown = test.in_gallery, ~test.in_gallery
    distances = test.subject_codes[unknown, None] != test.subject_codes[known]
    ids = {"probe_ids": test.ids.filter(unknown), "gallery_ids": test.ids.filter(known)}
    content = {key: names.to_list() for key, names in ids.items()}
    path = write("in/scores.json", content | {"scores": distances.astype(int).tolist()})
    fb.score(path, "demo-recognition", fold=1, distances=True).save("in/result.json")
    assert rescored() == 1


@pytest.mark.parametrize(
    ("forge", "message"),
    [
        (lambda r: r["groups"]["range"]["7.5"].update(nme=0.01), "states nme for range 7.5 0.01"),
        (
            lambda r: (
                r["provenance"].update(training_data=["protocol"])
                or r.update(track="protocol data only")
            ),
            "training data",
        ),
    ],
)
def test_what_only_the_submission_can_disprove(demo, forge, message):
    submit(demo.test(1), demo.test(1).points + 0.3)
    forge(result := json.loads(Path("in/result.json").read_text()))
    write("in/result.json", result)
    with pytest.raises(fb.BenchError, match=message):
        rescored()
