"""Seeds of one entry are one row, and nothing else is."""

import shutil
import sys
from pathlib import Path

import inputs
import numpy as np
import pytest
import seeds_and_groups as simulation
from helpers import write
from lab import LAB, OWN, noisy, read_rows, snapshot
from pytest import approx
from scipy import stats

import faceland_bench as fb
from faceland_bench import BenchError, BenchWarning
from faceland_bench.formats.json_files import write_json
from faceland_bench.metrics.seeds import OverSeeds, difference_test, mean_interval
from faceland_bench.tasks import open_benchmark

pytestmark = pytest.mark.filterwarnings("ignore:Likely mistake")
RUN = ("run", "own.py:Own", "-p", LAB, "--fold", 1, "-o", "runs")


@pytest.fixture
def own(lab, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    write("own.py", OWN)
    yield
    sys.modules.pop("own", None)


@pytest.fixture
def scored(lab):
    def score(seed, error=0.3, name="Ours", draw=None, training_data="none", **options):
        points = noisy(lab, error, seed if draw is None else draw)
        entry = {"predictions": points, "training_data": training_data}
        return fb.score(entry, LAB, name=name, seed=seed, **options)

    return score


def lines(results, **options):
    table = fb.table(results, metrics="nme", intervals=False, **options)
    return [[cell.text for cell in row] for row in table.rows]


def mean_and_spread(values):
    return f"{np.mean(values):.2f} ± {np.std(values, ddof=1):.2f}"


def test_seeds_keep_their_folders_in_any_order(own, fbench):
    printed = fbench(*RUN, "--seed", 2, "--seed", 0, "--seed", 2).stdout
    before = snapshot("runs")
    again = fbench(*RUN, "--seed", 1, "--seed", 0, "--seed", 2, "--overwrite")
    assert again.stderr.count("finished earlier") == 2
    assert snapshot("runs").items() >= before.items()
    results = [fb.Result.load(f"runs/lab/Own/{at}result.json") for at in ("", "seed-0/", "seed-1/")]
    assert [result.seed for result in results] == [2, 0, 1]
    assert mean_and_spread([result["nme"] for result in results[:2]]) in printed
    assert lines("runs") == [["Own", mean_and_spread([r["nme"] for r in results]), "3"]]
    assert fb.run("own.py:Own", LAB, "runs", fold=1, seed=0) == results[1]


def test_a_seed_keeps_its_folder_when_it_is_copied_or_the_first_is_deleted(own, fbench):
    fbench(*RUN, "--seed", 0, "--seed", 1)
    shutil.move("runs", "first")
    shutil.copytree("first", "runs", ignore=shutil.ignore_patterns(".*"))
    assert fbench(*RUN, "--seed", 1, "--seed", 0).stderr.count("finished earlier") == 2
    shutil.rmtree("runs/lab/Own/fold-1")
    for name in ("result.json", "preds.json", ".fbench-seed"):
        Path("runs/lab/Own", name).unlink()
    assert "finished earlier" in fbench(*RUN, "--seed", 1).stderr


def test_seeds_of_two_recipes_are_two_rows(own, fbench):
    fbench(*RUN, "--seed", 0, "--seed", 1)
    fbench(*RUN, "--seed", 1, "--set", "shift=2", "--overwrite")
    with pytest.warns(BenchWarning, match="2 different entries are named Own"):
        assert [line[0] for line in lines("runs")] == ["Own", "Own (2)"]


def test_a_study_shares_its_seeds_with_run_and_with_earlier_studies(own, fbench):
    fbench(*RUN, "--seed", 0)
    fbench(*RUN, "--seed", 2, "--name", "Own_seed2")
    before = snapshot("runs")
    study = write("study.toml", 'entrants = ["own.py:Own"]\nseeds = [0, 1, 2]')
    table = fbench("study", study, "-p", LAB, "--fold", 1, "--format", "csv").stdout
    paths = sorted(Path("runs").rglob("result.json"))
    assert [path.parent.name for path in paths] == ["Own", "seed-1", "Own_seed2"]
    assert snapshot("runs").items() >= before.items()
    values = [fb.Result.load(path)["nme"] for path in paths]
    [row] = read_rows(write("study.csv", table))
    assert float(row["NME"]) == approx(np.mean(values)) and row["Seeds"] == "3"
    assert float(row["NME_std"]) == approx(np.std(values, ddof=1))
    assert lines("runs") == [["Own", mean_and_spread(values), "3"]]


def test_no_seed_and_no_predictions_count_twice(scored):
    first, second = scored(0), scored(1)
    results = [first, second, first, scored(2, draw=1), scored(None, draw=0)]
    assert lines(results) == [["Ours", mean_and_spread([first["nme"], second["nme"]]), "2"]]
    assert "seed 2 gave the predictions of another seed" in str(fb.table(results))
    assert lines([first, scored(1, draw=0)]) == [["Ours", f"{first['nme']:.2f}"]]


@pytest.mark.filterwarnings("ignore:2 different entries")
@pytest.mark.parametrize(
    "other",
    [
        {"seed": None, "draw": 1},
        {"seed": 1, "name": "Theirs"},
        {"seed": 1, "name": "Ours_seed2"},
        {"seed": 1, "training_data": "300W"},
    ],
)
def test_what_is_not_a_seed_of_an_entry_stays_apart(scored, other):
    assert [len(line) for line in lines([scored(0), scored(**other)])] == [2, 2]


def test_one_seed_with_two_sets_of_predictions_is_not_averaged(scored):
    with pytest.warns(BenchWarning) as warned:
        assert len(lines([scored(0), scored(0, draw=5), scored(1)])) == 3
    assert "have the seed 0 but other predictions" in str(warned[0].message)
    with pytest.raises(BenchError, match="a seed is a whole number"):
        scored(-1, draw=0)


def test_a_comparison_says_what_its_seeds_cover(scored):
    ours = [scored(seed, error) for seed, error in enumerate((0.2, 0.5, 0.8))]
    theirs = scored(None, 0.8, "Theirs", draw=9)
    found = fb.compare([*ours, theirs], "nme")
    [test] = found.differences
    assert test.difference == approx(np.mean([r["nme"] for r in ours]) - theirs["nme"])
    assert test.seeds == (3, 1) and "not covered for Theirs, with one seed" in str(found)
    assert test.better is None and test.ci[0] < 0 < test.ci[1]
    lucky = fb.compare([ours[0], theirs], "nme")
    assert lucky.differences[0].better == "Ours" and "Each entry has one seed" in str(lucky)
    with pytest.raises(BenchError, match="all seeds of Ours"):
        fb.compare(ours)


def test_without_variation_over_subjects_the_test_is_welchs():
    values = [1.0, 2.0, 4.0], [5.0, 5.5, 7.0, 9.0]
    a, b = (OverSeeds.of(own, np.repeat(own, 10).reshape(-1, 10), 30) for own in values)
    gap, bounds, p = difference_test(a, b, 30, 30)
    welch = stats.ttest_ind(*values, equal_var=False)
    assert (p, *bounds) == approx((welch.pvalue, *welch.confidence_interval()))
    assert gap == approx(7 / 3 - 6.625)


def test_the_interaction_is_the_residual_of_an_analysis_of_variance():
    random = np.random.default_rng(0)
    figures = random.normal(size=(3, 12)) + random.normal(size=12) + [[0], [1], [3]]
    draws = random.multinomial(12, [1 / 12] * 12, 100_000).T / 12
    found = OverSeeds.of(figures.mean(axis=1).tolist(), figures @ draws, 12)
    residuals = figures - figures.mean(axis=0) - figures.mean(axis=1)[:, None] + figures.mean()
    assert found.interaction == approx((residuals**2).sum() / (2 * 11) / 36, rel=0.02)


def test_the_interval_of_a_mean_adds_both_margins():
    margin = np.hypot(2, stats.t.ppf(0.975, 2) / 3**0.5)
    assert mean_interval([4, 5, 6], [(2, 6), (3, 7), (4, 8)]) == approx((5 - margin, 5 + margin))


def test_equal_methods_with_unsteady_seeds_are_seldom_called_different():
    ours, subjects_alone = simulation.false_positives((3, 3), (1.0, 1.0), 400)
    assert 0.01 < ours < 0.08 and subjects_alone > 0.5


def test_seeds_join_their_row_on_a_site(scored):
    def board():
        [row] = read_rows("site/tables/lab-protocol-data-only.csv")
        return int(row["seeds"]), float(row["nme"])

    results = [scored(0), scored(1), scored(1, draw=7)]
    fb.leaderboard(results[0], "site")
    fb.leaderboard(results[1], "site")
    assert board() == (2, approx((results[0]["nme"] + results[1]["nme"]) / 2))
    with pytest.raises(
        BenchError, match="another entry named Ours on lab, and both have the seed 1"
    ):
        fb.leaderboard(results[2], "site")
    with pytest.warns(BenchWarning, match="Removed from the site: seed 1 of Ours on lab.$"):
        fb.leaderboard(["site", results[2]], "site", overwrite=True)
    assert board() == (2, approx((results[0]["nme"] + results[2]["nme"]) / 2))


def test_one_seeds_result_is_not_written_over_anothers(scored):
    scored(0).save("ours.json")
    scored(0, draw=5).save("ours.json")
    with pytest.raises(BenchError, match="holds the result of seed 0"):
        scored(1).save("ours.json")


def test_a_row_of_several_protocols_never_joins_two_tracks(scored):
    outside, elsewhere = scored(0, training_data="WFLW"), scored(0, draw=1, fold=1)
    for results in ([outside, scored(0), elsewhere], [elsewhere, scored(0), outside]):
        figures = {name: sum(map(bool, cells)) for name, *cells in lines(results)}
        assert figures == {"Ours (outside data)": 1, "Ours (protocol data only)": 2}
    with pytest.raises(BenchError, match="unclear which shares a row"):
        lines([scored(None, draw=2), scored(None, draw=3), elsewhere])


def test_missing_the_hard_faces_earns_no_bold(lab, scored):
    few = {
        name: p if n % 4 == 0 else None for n, (name, p) in enumerate(noisy(lab, 0.1, 0).items())
    }
    dropper = fb.score({"predictions": few, "training_data": "none"}, LAB, name="Dropper")
    table = fb.table([dropper, scored(0)], metrics=["nme", "auc"])
    assert table.rows[0][1].value < table.rows[1][1].value
    assert [[cell.is_best for cell in row[1:3]] for row in table.rows] == [[0, 0], [0, 1]]
    assert "Missed samples are left out of NME, so mind the coverage." in table.notes


def test_seeds_in_a_published_table(fbench):
    benchmark = open_benchmark("arl-p1", inputs.arl_manifest(Path("arl")))
    for seed in (0, 1):
        write_json("preds.json", inputs.arl_predictions(benchmark, seed))
        given = ("preds.json", "-p", "arl-p1", "--data", "arl", "--name", "Mine", "--seed", seed)
        fbench("score", *given, "-o", f"results/{seed}.json")
    table = fb.table("results", "poster2021:5")
    values = [fb.Result.load(f"results/{seed}.json")["nme"] for seed in (0, 1)]
    assert [cell.text for cell in table.rows[-1][:2]] == ["Mine†", mean_and_spread(values)]
    assert "over 2 seeds" in table.notes[-1]
