"""A board is not gamed by accident, or by editing a file."""

import hashlib
import json
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, write
from lab import LAB, MATCH, edit_json, hand_in, noisy, read_rows, write_rows

import faceland_bench as fb
from faceland_bench import BenchError, BenchWarning


def ranked(column="name"):
    rows = (row for path in sorted(Path("site/tables").glob("*.csv")) for row in read_rows(path))
    return [row[column] for row in rows if "rank" in row]


def test_an_entry_cannot_mark_itself_rescored(lab):
    digest = hashlib.sha256(hand_in("entry", "Forger", noisy(lab)).read_bytes()).hexdigest()
    write("entry/site.json", {"rescored": [digest]})
    Path("entry/preds.json").unlink()
    with pytest.warns(BenchWarning, match="not rescored here"):
        fb.leaderboard("entry", "site")
    assert ranked("source") == ["self-reported"]
    edit_json("site/site.json", lambda index: index.update(rescored=[digest]))
    with pytest.raises(BenchError, match="was edited"):
        fb.leaderboard("site", "site")


@pytest.mark.parametrize(
    ("forge", "field"),
    [
        (
            lambda result: result["provenance"].update(submission_kind="embeddings"),
            "submission_kind",
        ),
        (lambda result: result.update(track="protocol data only"), "track"),
    ],
)
def test_an_edited_track_is_refused(lab, forge, field):
    probes, gallery = ([r["id"] for r in lab if r["modality"] == m] for m in ("thermal", "visible"))
    scores = np.random.default_rng(0).normal(size=(48, 12))
    fb.score({"scores": scores, "probe_ids": probes, "gallery_ids": gallery}, MATCH).save("a.json")
    with pytest.raises(BenchError, match=f"'{field}' disagrees"):
        fb.leaderboard(edit_json("a.json", forge), "site")


def test_dropping_hard_faces_leads_no_group(lab):
    hard = [row for row in lab if row["id"].endswith("thermal_3")]
    points = noisy(lab) | noisy(hard, 0.8)
    hand_in("in/whole", "Whole", points)
    hand_in("in/picky", "Picky", points | dict.fromkeys(row["id"] for row in hard))
    fb.leaderboard("in", "site")
    far = {row["Entry"]: float(row["far"]) for row in read_rows("site/tables/lab-by-range.csv")}
    assert far["Picky"] < far["Whole"]
    assert [row["Coverage"] for row in read_rows("site/tables/lab-by-point.csv")] == ["100", "75"]


def test_the_same_predictions_are_one_row_for_each_name(lab):
    for folder in ("monday", "tuesday"):
        fb.run("mean-shape", LAB, folder)
        fb.leaderboard(folder, "site")
    assert ranked() == ["mean-shape"] and ranked("floor") == ["true"]
    fb.leaderboard(fb.run("mean-shape", LAB, "runs", name="twin"), "site")
    assert len(ranked()) == 2
    assert "mean-shape and twin score the same on every sample" in Path("site/lab.html").read_text()


def test_a_site_keeps_its_entries_until_told_otherwise(lab):
    fb.leaderboard(
        [hand_in("a", "Ours", noisy(lab, 0.5)), hand_in("b", "Other", noisy(lab, 1))], "site"
    )
    fb.leaderboard(hand_in("c", "Third", noisy(lab, 0.4)), "site")
    assert ranked() == ["Third", "Ours", "Other"]
    corrected = hand_in("d", "Ours", noisy(lab, 0.1))
    with pytest.raises(BenchError, match="another entry named Ours"):
        fb.leaderboard(["site", corrected], "site")
    fb.leaderboard(["site", corrected], "site", overwrite=True)
    assert ranked() == ["Ours", "Third", "Other"]
    fb.leaderboard("b", "site", overwrite=True)
    assert ranked() == ["Other"] and len(list(Path("site/results").glob("*.json"))) == 1


@pytest.mark.parametrize("protocol", [LAB, MATCH])
def test_a_result_does_not_say_which_ids_are_one_person(lab, protocol):
    """Handing the ids out to other images changes nothing in the per-sample values."""
    random = np.random.default_rng(0)
    values = random.normal(size=(60, 8)) if protocol == MATCH else random.normal(24, 5, (60, 5, 2))
    samples = []
    for _ in range(2):
        ids = [f"image{number:02}" for number in random.permutation(60)]
        write_rows("lab/manifest.csv", [r | {"id": i} for r, i in zip(lab, ids, strict=True)])
        samples.append([fold.samples for fold in fb.score((ids, values), protocol).folds])
    assert samples[0] == samples[1]


def test_an_older_results_samples_are_unlinked_on_a_site():
    stored = ROOT / "tests/fixtures/format-1/recognition-result.json"
    fb.leaderboard(stored, "site")
    [published] = Path("site/results").glob("*.json")
    old, new = (json.loads(p.read_text())["folds"][0]["samples"] for p in (stored, published))
    pairs = [sorted(zip(s["subjects"], s["ranks"], strict=True)) for s in (old, new)]
    assert pairs[0] == pairs[1] and np.mean(np.equal(old["subjects"], new["subjects"])) < 0.1
    content = published.read_bytes()
    fb.leaderboard([stored, "site"], "site")
    assert [path.read_bytes() for path in Path("site/results").glob("*.json")] == [content]
