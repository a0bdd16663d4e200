import base64
import csv
import io
import json
import re
import shutil
import subprocess
from pathlib import Path

import inputs
import numpy as np
import pytest
from helpers import ROOT, write
from pytest import approx

import faceland_bench as fb
from faceland_bench import BenchError, files
from faceland_bench.datasets.synthetic.generate import ANNOTATIONS
from faceland_bench.display import plots
from faceland_bench.display.table import Cell, Table
from faceland_bench.reports import published
from faceland_bench.reports.summary import methods_paragraph
from faceland_bench.tasks import open_benchmark

NAMES = ["<script>alert(1)</script>", "=cmd()", "a|b", "50%_#&", r"$x^{\input{a}}$ [b] *c*"]


def contents(folder):
    return {name: Path(folder, name).read_bytes() for name in files.walk(folder)}


@pytest.fixture(scope="module")
def site(tmp_path_factory, predictions):
    folder = tmp_path_factory.mktemp("board")
    for index, (name, noise) in enumerate(zip(NAMES, (0.8, 0.801, 1.2, 2, 3), strict=True)):
        path = write(
            folder / f"in/{index}/preds.json",
            predictions(noise, index, name=name, training_data="protocol"),
        )
        fb.score(path, "demo-landmarks").save(path.with_name("result.json"))
    fb.score(predictions(0.1, training_data="300W"), "demo-landmarks", name="outsider").save(
        folder / "in/a.json"
    )
    fb.score(predictions(0.1), "demo-landmarks", fold=1, name="one fold").save(folder / "in/b.json")
    for name in ("hog", "pixels"):
        fb.run(name, "demo-recognition", folder / "in")
    with pytest.warns(fb.BenchWarning, match="stays self-reported"):
        fb.leaderboard(folder / "in", folder / "site", rescore=True)
    return folder / "site"


def test_comparisons(predictions):
    good, same, bad = (
        fb.score(predictions(n, s), "demo-landmarks", name=f"n{s}")
        for s, n in enumerate((1, 1, 1.3))
    )
    itself = fb.compare([good, good]).differences
    assert [(d.difference, d.p, d.ci) for d in itself] == [(0, 1, (0, 0))] * 2
    found = fb.compare([good, same, bad], "nme").differences
    assert [d.better for d in found] == [None, "n0", "n1"]
    assert found[1].difference == approx(good["nme"] - bad["nme"]) and found[1].ci[1] < 0
    assert min(d.p_holm for d in found) == approx(3 * min(d.p for d in found))
    with pytest.raises(BenchError, match=r"differ in 'threshold' \(0.1 and 0.08\)"):
        fb.compare([good, fb.score(predictions(), "demo-landmarks", threshold=0.08)])


def test_the_board_ranks_within_tracks_and_marks_ties(site):
    [path] = site.glob("tables/demo-landmarks-*-protocol-data-only.csv")
    rows = list(csv.DictReader(io.StringIO(path.read_text())))
    assert [row["rank"] for row in rows] == ["1", "2", "3", "4", "5"]
    assert [row["separable_from_leader"] for row in rows] == ["", "false"] + ["true"] * 3
    assert "| 2 ≈ |" in path.with_suffix(".md").read_text()
    assert {row["source"] for row in rows} == {"rescored"} and "'=cmd()" in {
        row["name"] for row in rows
    }
    [outside] = site.glob("tables/*-outside-data.md")
    assert "outsider" in outside.read_text() and "self-reported" in outside.read_text()
    assert "Board 2 of 2" in (site / "demo-landmarks.html").read_text()


def test_names_stay_text_and_no_label_is_published(site, demo):
    everything = contents(site)
    label = ",".join(map(str, demo.test(1).points[0, 0])).encode()
    for name, content in everything.items():
        assert b"synthetic-0" not in content and label not in content
        if name.endswith((".html", ".svg", ".md")):
            assert b"<script>alert" not in content
        if name.endswith(".md"):
            assert (
                len(
                    {
                        len(re.split(rb"(?<!\\)\|", row))
                        for row in content.splitlines()
                        if row[:1] == b"|"
                    }
                )
                == 1
            )
        if name.endswith(".csv"):
            assert not any(
                cell[:1] == "=" for row in csv.reader(io.StringIO(content.decode())) for cell in row
            )


def test_a_board_rebuilt_from_its_own_files_is_the_same(site):
    fb.leaderboard(site, "again")
    assert contents("again") == contents(site)
    write("again/CNAME", "mine")
    fb.leaderboard(next(site.glob("results/hog*")), "again", overwrite=True)
    assert Path("again/CNAME").exists() and not Path("again/demo-landmarks.html").exists()


@pytest.mark.parametrize(
    "forge",
    [
        lambda r: r["metrics"]["auc"].update(value=99),
        lambda r: r["metrics"]["nme"].update(ci=[r["metrics"]["nme"]["value"]] * 2),
        lambda r: r["metrics"].update(rank1=r["metrics"]["nme"]),
        lambda r: r["folds"][0]["samples"]["errors"].pop(),
        lambda r: r["folds"].pop(),
        lambda r: r["curves"]["ced"]["y"].reverse(),
        lambda r: r["replicates"]["auc"].reverse(),
        lambda r: r.update(format_version=2),
        lambda r: r.pop("counts"),
    ],
)
def test_a_corrupt_result_is_named_and_the_site_stays_whole(forge, site, fbench):
    shutil.copytree(site, "site")
    result = json.loads(next(site.glob("results/a-b*")).read_text())
    forge(result)
    fbench("leaderboard", "site", write("forged.json", result), "-o", "site", fails="forged.json")
    assert contents("site") == contents(site)


def test_a_build_that_fails_midway_leaves_the_site_whole(site, monkeypatch):
    shutil.copytree(site, "site")
    monkeypatch.setattr(plots, "encoded", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        fb.leaderboard(next(site.glob("results/hog*")), "site")
    assert contents("site") == contents(site)


def compile_latex(tables, options, packages):
    preamble = rf"\documentclass[{options}]{{article}}\usepackage{{{packages}}}\begin{{document}}"
    write("a.tex", "\n".join([preamble, "\n\\clearpage\n".join(tables), r"\end{document}"]))
    done = subprocess.run(
        ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "a.tex"], capture_output=True
    )
    assert done.returncode == 0, done.stdout[-1500:]
    assert re.findall(rb"Overfull.*|Float too large.*", done.stdout) == []


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_fits_a_two_column_paper(site, fbench):
    """Without graphicx nothing can shrink, so the layout itself must fit."""
    entries = site.parent / "in"
    tables = [path.read_text() for path in site.glob("tables/*.tex")]
    tables += [fb.table(like=like).render("latex") for like in published.names()]
    long = [[Cell("Wide_" * 20), *[Cell.number(100, (99, 100), spread=1)] * 20]] * 50
    built = [
        fb.compare(sorted(entries.glob("?/result.json"))).table(),
        fb.table(entries),
        fb.table(entries / "0", metrics=["nme", "auc"], by="range"),
        fb.table(entries / "0", metrics="nme"),
        fb.table(ROOT / "results/chips", by="face size"),
        Table("Long and wide", ["Method", *["NME (%) ↓"] * 20], long),
    ]
    tables += [table.render("latex") for table in built]
    assert r"\begin{table}" in tables[-3] and "(continued)" in tables[-1]
    score = ("score", entries / "0/preds.json", "-p", "demo-landmarks", "--format", "latex")
    compile_latex([*tables, fbench(*score).stdout], "twocolumn", "booktabs")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_a_wide_table_shrinks_to_a_narrower_page(site):
    [table] = site.glob("tables/demo-landmarks-*-protocol-data-only.tex")
    compile_latex([table.read_text()], "onecolumn", "booktabs,graphicx")


@pytest.mark.parametrize("like", published.names())
def test_published_tables_digit_for_digit(like, real, fbench):
    paper = real.parent / "papers" / f"{like.partition(':')[0]}.txt"
    if not paper.exists():
        pytest.skip("the paper's text is not at hand")
    text = re.sub(r" \[\d+\]|[$(),]", "", paper.read_text())
    text = re.sub(r" *\\times *", " × ", re.sub(r" *\\pm *", " ± ", text))
    _, *rows = csv.reader(io.StringIO(fbench("table", "--like", like, "--format", "csv").stdout))
    for row in rows:
        cells = [cell.replace(",", "") or "-" for cell in row]
        assert all(c in text for c in cells[1:]) if "text" in like else "\t".join(cells) in text


def test_a_row_in_the_papers_units():
    path = inputs.casia_set(Path("casia"))
    with pytest.warns(fb.BenchWarning, match="partial"):
        result = fb.score(path, "casia-nir-vis", data="casia", fold=[1, 2], name="Mine")
    rivals = write("rows.csv", "Name;Cite;rank1;VR@FAR=0.1%(%)\nNewer;new2030;99,10 +- 0,1;98,0\n")
    table = fb.table(result, "wu2018:2", rivals)
    rank = result.metrics["rank1"]
    assert [str(cell) for cell in table.rows[-1]][1::2] == [
        f"{rank.value:.2f} ± {rank.fold_std:.2f}",
        "256",
    ]
    text = table.render("latex")
    assert (
        r"CDL~\cite{wu2018} & 98.62 $\pm$ 0.20" in text
        and r"\cite{new2030} & 99.10 $\pm$ 0.1 & 98.0 & --" in text
    )
    assert "on a partial copy" in text and "on fold 1-2 only" in text and "synthetic" in text
    with pytest.raises(BenchError, match="fits no column"):
        fb.table(result, "poster2021:5")
    fb.leaderboard(result, "site")


def test_table_5_takes_the_auc_as_a_fraction():
    benchmark = open_benchmark("arl-p1", inputs.arl_manifest(Path("arl")))
    result = fb.score(inputs.arl_predictions(benchmark), "arl-p1", data="arl", name="Mine")
    table = fb.table(result, "poster2021:5")
    assert [str(cell) for cell in table.rows[-1]][4::2] == [
        f"{result['mean_ad']:.2f}",
        f"{result['auc'] / 100:.2f}",
    ]
    assert "differ from the paper's" in table.notes[-1]
    page = fb.leaderboard(result, "site").with_name("arl-p1.html").read_text()
    assert page.index("Mine") < page.index("Reported by their authors") < page.index("LKR")


def test_reports_hold_faces_only_when_asked(fbench, predictions, demo):
    command = (
        "score",
        write("a.json", predictions(name=NAMES[0])),
        "-p",
        "demo-landmarks",
        "--report",
        "a.html",
    )
    fbench(*command, "--annotations", demo.manifest.folder / ANNOTATIONS)
    page = Path("a.html").read_text()
    assert (
        "image/png" not in page
        and "ellipses" in page
        and "We evaluated" in page
        and NAMES[0] not in page
    )
    assert not re.search(r'(src|href)="(?!data:)', page)
    fbench(*command, "--images")
    assert "image/png" in Path("a.html").read_text()
    fb.run("pixels", "demo-recognition", "runs")
    fbench(
        "score",
        "runs/demo-recognition/pixels/embeddings.npz",
        "-p",
        "demo-recognition",
        "--report",
        "b.html",
        "--images",
    )
    assert "image/png" in Path("b.html").read_text() and "PCA" in Path("b.html").read_text()


def captions(path):
    cases = Path(path).read_text().partition("The worst cases")[2]
    return re.findall(r"<figcaption>(.*?)</figcaption>", cases)


def test_the_worst_faces_are_named_and_come_from_every_fold(fbench, predictions, demo):
    entry, (missed, shifted) = predictions(), (demo.test(fold).ids[0] for fold in (2, 3))
    entry["folds"]["2"][missed] = None
    entry["folds"]["3"][shifted] = (demo.test(3).points[0] + 40).tolist()
    fbench("score", write("a.json", entry), "-p", "demo-landmarks", "--report=a.html", "--images")
    found = captions("a.html")
    assert found[0] == f"{missed}, fold 2: missed" and found[1].startswith(f"{shifted}, fold 3: ")
    assert "nan" not in " ".join(found) and "Mean of fold maxima" in Path("a.html").read_text()


def test_the_worst_matches_are_named_and_come_from_every_fold(fbench):
    """Embeddings that name their subjects are right, but for two probes of the last fold."""
    benchmark = open_benchmark("demo-recognition")
    last = benchmark.folds[-1]
    for fold in benchmark.folds:
        test = benchmark.test(fold)
        vectors = np.eye(test.subject_codes.max() + 1)[test.subject_codes]
        failed, wrong = np.flatnonzero(~test.in_gallery)[:2]
        if fold == last:
            vectors[failed], vectors[wrong] = np.nan, -vectors[wrong]
        np.savez(f"fold{fold}.npz", ids=test.ids.to_list(), embeddings=vectors)
    given = ("fold{fold}.npz", "-p", "demo-recognition", "--name", "Ours, final")
    fbench("score", *given, "--report=a.html", "--images")
    found = captions("a.html")
    assert last > 1 and found[:2] == [
        f"Probe in fold {last}, failed: {test.ids[int(failed)]}",
        f"Probe in fold {last}: {test.ids[int(wrong)]}",
    ]
    assert len(found) == 4 and found[3].startswith("True mate at rank")
    figures = re.findall(r"svg\+xml;base64,([^\"]*)", Path("a.html").read_text())
    assert [b"Ours, final" in base64.b64decode(figure) for figure in figures] == [True, True]
    fbench("plot", *given, "-o", "figures")
    assert "Ours, final" in Path("figures/variance.svg").read_text()


def test_the_methods_paragraph_says_what_was_resampled(predictions, demo):
    named = fb.score(predictions(), "demo-landmarks")
    named.notes.append("Trained with independent augmentation.")
    truth = (demo.test(1).ids, demo.test(1).points)
    bare = fb.score(predictions()["folds"]["1"], truth=truth)
    assert "resample subjects" in methods_paragraph(named)
    assert "resample images" in methods_paragraph(bare)


def test_entries_with_one_name_are_told_apart(predictions):
    results = [fb.score(predictions(), "demo-landmarks", name=n) for n in ("a", "a", "a (2)")]
    pairs = [(d.first, d.second) for d in fb.compare(results, "nme").differences]
    assert pairs == [("a", "a (3)"), ("a", "a (2)"), ("a (3)", "a (2)")]
