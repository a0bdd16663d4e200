"""`score` with a development set, groups, open sets, templates and folds of pairs."""

import json
from itertools import product

import numpy as np
import polars as pl
import pytest
from helpers import values_of, write
from pytest import approx

import faceland_bench as fb
from faceland_bench import BenchError, BenchWarning

HEADER = "reference_subject,probe_subject,score\n"
DEV = HEADER + "a,a,9\nb,b,7\nc,c,3\nd,d,8\na,b,1\nb,c,2\nc,d,5\nd,a,0\n"  # its EER is at 4
EVAL = HEADER + "e,e,4\nf,f,3.9\ne,f,4\nf,e,1\ne,g,2\ng,e,2.5\nf,g,0\n"


def test_the_threshold_comes_from_the_development_set(fbench):
    test, dev = write("eval.csv", EVAL), write("dev.csv", DEV)
    result = fb.score(test, dev=dev)
    assert [result[key] for key in ("fmr", "fnmr", "hter")] == approx([20, 50, 35])
    assert result.folds[0].decisions["dev"].threshold == 4 and result.unranked is None
    at_far = fb.score(test, dev=dev, far=0.5)  # 2 is the lowest score with two false matches
    assert [at_far[key] for key in ("fmr", "fnmr", "hter")] == approx([60, 0, 30])
    assert len({result.signature, at_far.signature, fb.score(test).signature}) == 3
    fbench("score", dev, "--far", 0.5, "-o", "dev.json")
    assert values_of(fb.score(test, dev="dev.json")) == values_of(result)
    assert "HTER" in fbench("score", test, "--dev", "dev.json", "--far", 0.5).stdout
    assert fb.leaderboard([result], "site").is_file()


def test_distances_give_the_same_and_are_never_mixed_with_similarities():
    def as_distances(text, name):
        table = pl.read_csv(text.encode()).with_columns(distance=10 - pl.col("score"))
        return write(name, table.drop("score").write_csv())

    test, dev = as_distances(EVAL, "eval.csv"), as_distances(DEV, "dev.csv")
    for given in (dev, fb.score(dev)):
        result = fb.score(test, dev=given)
        assert (result["hter"], result.folds[0].decisions["dev"].threshold) == approx((35, 6))
    with pytest.raises(BenchError, match="has similarities, and what is scored has distances"):
        fb.score(test, dev=write("other.csv", DEV))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"far": [0.5, 0.25]}, "at most once"),
        ({"far": 0.01}, "needs 100 non-mated pairs"),
        ({"far": 0.3, "dev": "dev.json"}, "Score it again with --far 0.3"),
        ({"dev": "dev.npz"}, "takes a score file or a result"),
        ({"dev": "bare.txt"}, "a score and a label"),
    ],
)
def test_a_development_set_that_gives_no_threshold(options, cause):
    fb.score(write("dev.csv", DEV)).save("dev.json")
    write("bare.txt", "0.5\n0.7\n")
    with pytest.raises(BenchError, match=cause):
        fb.score(write("eval.csv", EVAL), **{"dev": "dev.csv"} | options)


def test_a_threshold_from_the_test_side_is_not_ranked():
    test, bare = write("eval.csv", EVAL), write("bare.txt", "1 0.9\n-1 0.2\n1 0.1\n-1 0.0\n")
    overlapping = write("dev.csv", DEV.replace("d,", "g,"))
    rows = "label,score,img1,img2\n1,9,ann,bo\n0,2,ann,cy\n0,1,bo,cy\n"
    listed, half = write("all.csv", rows + "1,3,cy,di\n"), write("half.csv", rows)
    for scored, dev in ((test, overlapping), (listed, half)):
        for given in (dev, fb.score(dev)):
            with pytest.warns(BenchWarning, match="fixed on subjects or images that it is scored"):
                assert fb.score(scored, dev=given).unranked
    for dev in (bare, fb.score(bare)):
        with pytest.warns(BenchWarning, match="fixed on the pairs that it is scored on"):
            fb.score(bare, dev=dev)


def test_a_development_set_on_another_scale_is_noticed():
    test, table = write("eval.csv", EVAL), pl.read_csv(DEV.encode())
    turned = write("turned.csv", table.with_columns(-pl.col("score")).write_csv())
    with pytest.raises(BenchError, match="score worse than its impostors"):
        fb.score(test, dev=turned)
    with pytest.warns(BenchWarning, match="beyond all of these scores"):
        fb.score(test, dev=write("wide.csv", table.with_columns(pl.col("score") * 100).write_csv()))


def test_folds_take_the_threshold_of_their_own_number():
    def with_folds(text, name, shifts):
        table = pl.read_csv(text.encode())
        parts = [table.with_columns(pl.col("score") + by, fold=n) for n, by in shifts.items()]
        return write(name, pl.concat(parts).write_csv())

    test = with_folds(EVAL, "eval.csv", {2: 0, 3: 0})
    result = fb.score(test, dev=with_folds(DEV, "dev.csv", {3: -2, 2: -1}))
    assert {f.fold: f.decisions["dev"].threshold for f in result.folds} == {2: 3, 3: 2}
    with pytest.raises(BenchError, match="has the folds 1, 2, 3, and what is scored has 2, 3"):
        fb.score(test, dev=with_folds(DEV, "dev.csv", {1: 0, 2: 0, 3: 0}))


def test_files_of_other_people_cannot_be_compared():
    results = [fb.score(write("a.csv", text)) for text in (EVAL, EVAL.replace("g,", "h,"))]
    with pytest.raises(BenchError, match="differ in 'labels'"):
        fb.compare(results)


def test_forged_error_counts_are_refused():
    result = fb.score(write("eval.csv", EVAL), dev=write("dev.csv", DEV)).to_dict()
    result["folds"][0]["decisions"]["dev"]["false_matches"] = 0
    with pytest.raises(BenchError, match="off its own ROC"):
        fb.compare([write("a.json", json.dumps(result))] * 2)


class Study:
    """40 subjects with a visible image and four others. Every fourth lacks the visible one."""

    def __init__(self, settings="", open_set=False, **columns):
        random = np.random.default_rng(0)
        self.subject, self.frame = np.divmod(np.arange(200), 5)
        self.sex = np.where(self.subject % 2, "f", "m")
        centres = random.normal(size=(40, 12)) + 1.5 * (np.arange(40) % 2)[:, None]
        vectors = centres[self.subject] + 0.7 * random.normal(size=(200, 12))
        self.units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
        self.ids = [f"i{number:03}" for number in range(200)]
        self.submission = {"predictions": dict(zip(self.ids, vectors, strict=True))}
        self.submission["training_data"] = "none"
        self.in_gallery = (self.frame == 0) & ~(open_set & (self.subject % 4 == 0))
        table = {"id": self.ids, "subject": self.subject, "sex": self.sex, "far": self.frame > 2}
        table["modality"] = np.where(self.in_gallery, "visible", "nir")
        table |= {name: make(self) for name, make in columns.items()}
        pl.DataFrame(table).write_csv("manifest.csv")
        sides = '[gallery]\nwhere={modality="VIS"}\n[probes]\nwhere={modality="nir"}\n'
        text = f'task="recognition"\n{settings}\n[test]\nmanifest="manifest.csv"\n{sides}'
        self.protocol = write("study.toml", text)

    def score(self, **options):
        return fb.score(self.submission, self.protocol, **options)

    def pairs(self, probes=True, gallery=True):
        """The genuine and the impostor scores between some of the images."""
        rows, columns = ~self.in_gallery & probes, self.in_gallery & gallery
        scores = self.units[rows] @ self.units[columns].T
        same = self.subject[rows, None] == self.subject[columns]
        return scores[same], scores[~same]


def test_groups_are_measured_at_one_threshold():
    study = Study('groups=["sex","far"]')
    result = study.score()
    genuine, impostors = study.pairs()
    refused = np.sort(impostors)[-1 - len(impostors) // 100]
    expected = {
        ("sex", "f"): study.pairs(study.sex == "f", study.sex == "f"),
        ("sex", "m"): study.pairs(study.sex == "m", study.sex == "m"),
        ("far", "true"): study.pairs(study.frame > 2),
    }
    for (column, value), (same, other) in expected.items():
        found, bounds = result.groups[column][value], result.group_intervals[column][value]
        assert (found["genuine"], found["impostors"]) == (len(same), len(other))
        assert found["fmr"] == approx(100 * np.mean(other > refused + 1e-8))
        assert found["fnmr"] == approx(100 * np.mean(same <= refused))
        assert all(bounds[k][0] <= found[k] <= bounds[k][1] for k in ("fmr", "fnmr", "rank1"))
    by_sex = result.groups["sex"]
    assert by_sex["f"]["fmr"] > 10 * by_sex["m"]["fmr"]
    assert (by_sex["f"]["fnmr"] + by_sex["m"]["fnmr"]) / 2 == approx(100 - result["vr@1e-2"])
    assert study.score(far=0.1).groups["sex"]["f"]["fmr"] > by_sex["f"]["fmr"]


@pytest.mark.parametrize("header", ["reference_subject,probe_subject,_", "_,_,label"])
def test_groups_of_a_score_file_share_the_development_threshold(header):
    rows = (
        "e,e,1,5,x\nf,f,1,3,x\ne,f,0,4,x\nf,e,0,1,x\ng,g,1,9,y\ne,g,0,0,z\ng,f,0,6,z\ng,e,0,7,z\n"
    )
    names = header.replace("_,_", "p,q").removesuffix(",_") + ",r" * header.endswith("_")
    result = fb.score(write("a.csv", f"{names},score,group\n{rows}"), dev=write("dev.csv", DEV))
    found = {
        name: [row[key] for key in ("genuine", "impostors", "fmr", "fnmr", "eer")]
        for name, row in result.groups["group"].items()
    }
    assert found == {
        "x": [2, 2, 50, 50, 50],
        "y": [1, 0, None, 0, None],
        "z": [0, 3, approx(200 / 3), None, None],
    }


SPLIT = '[split]\nrule="partition"\nfolds=2\nvalidation=0.5'


def test_each_fold_takes_the_threshold_of_its_own_validation_subjects():
    study = Study(SPLIT)
    dev = study.score(validation=True)
    result, benchmark = study.score(dev=dev), fb.tasks.open_benchmark(study.protocol)
    for fold in result.folds:
        val, test = (np.isin(study.ids, s(fold.fold).ids) for s in (benchmark.val, benchmark.test))
        threshold = fb.metrics.match_lists(*study.pairs(val, val)).threshold()
        same, other = study.pairs(test, test)
        expected = 100 * np.mean(other >= threshold), 100 * np.mean(same < threshold)
        assert (fold.metrics["fmr"], fold.metrics["fnmr"]) == approx(expected)
    assert all(result.metrics[key].ci for key in ("fmr", "fnmr", "hter"))
    assert fb.compare([result, result], "hter").differences[0].p == 1


def test_other_results_than_those_on_the_folds_validation_subjects_are_refused():
    study = Study(SPLIT)
    with pytest.raises(BenchError, match="result on test subjects"):
        study.score(dev=study.score())
    with pytest.raises(BenchError, match="has no fold 1"):
        study.score(dev=study.score(validation=True, fold=2), fold=1)
    dev = study.score(validation=True)
    with pytest.raises(BenchError, match="other validation images"):
        Study(SPLIT + "\nseed=1").score(dev=dev)
    del study.submission["training_data"]
    with pytest.warns(BenchWarning), pytest.raises(BenchError, match="may have trained on"):
        study.score(dev=study.score(validation=True))


def test_probes_without_a_mate_give_open_set_figures(fbench):
    study = Study(open_set=True)
    result, probes, gallery = study.score(), ~study.in_gallery, study.in_gallery
    sides = study.units[gallery], study.subject[gallery], study.units[probes], study.subject[probes]
    assert result["tpir@1e-1"] == approx(100 * fb.metrics.match(*sides).tpir_at_fpir(0.1))
    assert "needs at least 100 non-mated probes; there are 50" in result.metrics["tpir@1e-2"].reason
    curves = result.curves
    assert curves["open_set"]["y"][-1] == approx(result["rank1"])
    assert np.add(curves["det"]["y"], curves["roc"]["y"]) == approx(100)
    lines = (
        f"{study.subject[g]} {study.subject[p]} p{p} {study.units[p] @ study.units[g]}\n"
        for p, g in product(np.flatnonzero(probes), np.flatnonzero(gallery))
    )
    listed = write("scores.txt", "".join(lines))
    assert values_of(fb.score(listed)) == approx(values_of(result))
    fbench("score", listed, "-o", "a.json", "--report", "a.html")
    assert fb.leaderboard("a.json", "site").is_file()
    assert "tpir@1e-1" not in Study().score().metrics
    table = pl.read_csv(listed, has_header=False, separator=" ", new_columns=list("gpis"))
    best = table.sort("s", descending=True).group_by("i").head(5).select(*"gpis")
    shortlists = fb.score(write("best.txt", best.write_csv(include_header=False, separator=" ")))
    assert not {"rank1", "tpir@1e-1"} & shortlists.metrics.keys()


def test_failing_only_the_non_mated_probes_gives_no_tpir():
    study = Study(open_set=True)
    for number in np.flatnonzero((study.subject % 4 == 0) & (study.frame < 2)):
        study.submission["predictions"][study.ids[number]] = None
    result = study.score()
    assert "fail far more often" in result.metrics["tpir@1e-1"].reason
    assert result["tpir@1e-1"] is None and "open_set" not in result.curves


def test_one_mistyped_cell_leaves_the_other_pairs_of_its_group():
    clean = Study('groups=["sex"]').score().groups["sex"]["f"]
    mistyped = Study('groups=["sex"]', sex=lambda s: np.where(np.arange(200) == 1, "M", s.sex))
    assert mistyped.score().groups["sex"]["f"] == clean


def pooled_probes(study):
    """Frames 1 to 3 are one video, and frame 4 is a photograph."""
    units = study.units.reshape(40, 5, -1)
    return units[:, 0], units[:, 1:4].mean(axis=1) + units[:, 4]


def test_a_manifests_templates_are_pooled_by_media():
    columns = {
        "template": lambda s: ["t"] * 200,
        "media": lambda s: np.where(s.frame < 4, "v", "NA"),
    }
    study = Study('groups=["far"]', **columns)
    result, subjects = study.score(), np.arange(40)
    gallery, probes = pooled_probes(study)
    expected = fb.metrics.match(gallery, subjects, probes, subjects)
    assert (result["eer"], result["roc_auc"]) == approx(
        (100 * expected.eer, 100 * expected.roc_auc)
    )
    assert [result.counts[key] for key in ("expected", "templates", "genuine")] == [200, 80, 40]
    assert list(result.groups["far"]) == ["mixed"]
    study.submission["predictions"]["i001"] = None
    assert [study.score().counts[key] for key in ("missing", "failed_probes")] == [1, 0]
    assert result.signature != Study(template=columns["template"]).score().signature


def test_a_gallery_of_one_a_subject_takes_a_whole_template():
    Study(template=lambda s: np.array(["a", "a", "b", "b", "b"])[s.frame])
    text = 'task="recognition"\n[test]\nmanifest="manifest.csv"\n[gallery]\nper_subject=1'
    gallery = fb.tasks.open_benchmark(write("one.toml", text)).test(1).in_gallery.reshape(40, 5)
    assert set(map(tuple, gallery.astype(int))) == {(1, 1, 0, 0, 0), (0, 0, 1, 1, 1)}


@pytest.mark.parametrize("header", ["", "File;Template ID;Media ID\n"], ids=["IJB", "table"])
def test_a_trial_list_of_templates(header, fbench):
    study, separator = Study(), ";" if header else " "
    templates, media = study.subject + 100 * (study.frame > 0), study.frame == 4
    rows = zip(study.ids, templates, media.astype(int), strict=True)
    lines = [separator.join([f"{name}.jpg", str(t), str(m)]) + "\n" for name, t, m in rows]
    members = write("members.txt", header + "".join(lines[::-1]))
    pairs = "".join(f"{a} {100 + b} {int(a == b)}\n" for a, b in product(range(40), repeat=2))
    truth, subjects = write("pairs.txt", pairs), np.arange(40)
    result = fb.score(study.submission, truth=truth, templates=members)
    gallery, probes = pooled_probes(study)
    assert result["roc_auc"] == approx(
        100 * fb.metrics.match(gallery, subjects, probes, subjects).roc_auc
    )
    assert result.counts["subjects"] == 40
    options = fb.tasks.get("recognition").command_options(result)
    assert options == ["--truth", "TRUTH", "--templates", "TEMPLATES"]
    with pytest.raises(BenchError, match="needs --templates"):
        fb.score(study.submission, truth=truth)
    del study.submission["predictions"]["i001"]
    with pytest.raises(BenchError, match="1 of the templates' 200 images have no embedding"):
        fb.score(study.submission, truth=truth, templates=members)
    lacking = fb.score(study.submission, truth=truth, templates=members, allow_missing=True)
    assert "1 of them failed" in lacking.notes[0] and lacking.signature == result.signature


def test_accuracy_by_hand():
    # The other fold puts the threshold at 3.5 for the first, and at 5.5 for the second.
    rows = "1,9,1\n1,6,1\n0,5,1\n0,1,1\n" + "1,4,2\n1,5,2\n0,3,2\n0,2,2\n"
    result = fb.score(write("a.csv", "label,score,fold\n" + rows))
    assert [fold.decisions["accuracy"].threshold for fold in result.folds] == [3.5, 5.5]
    assert (result["accuracy"], result.metrics["accuracy"].fold_std) == (62.5, 12.5)
    assert "accuracy" not in fb.score(write("b.csv", "label,score,_\n" + rows)).metrics
