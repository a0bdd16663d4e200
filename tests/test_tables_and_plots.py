"""Plain tables and curves, on faces whose errors are set by hand."""

import io
from pathlib import Path

import numpy as np
import pytest
from detection import simulated_subjects
from helpers import write
from lab import read_rows
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image
from pytest import approx
from scipy.stats import norm

import faceland_bench as fb
from faceland_bench import BenchError, BenchWarning
from faceland_bench.datasets import Manifest
from faceland_bench.display import plots
from faceland_bench.display.charts import Chart, Series
from faceland_bench.display.curves import Curve
from faceland_bench.display.line_styles import MOST_CURVES, LineStyle
from faceland_bench.reports.plotting import charts
from faceland_bench.reports.rows import load_rows

pytestmark = pytest.mark.filterwarnings("ignore:Likely mistake")
FACE = np.array([[20, 20], [120, 20], [70, 70], [30, 110], [110, 110]], float)
"""Its eyes are 100 px apart, so an error in pixels is one in percent."""
IDS = list("abcdef")
TABLE = {"id": IDS, "subject": IDS, "subset": ["common"] * 4 + ["challenging"] * 2}


def scored(name, errors, **options):
    points = FACE + np.multiply.outer(errors, [0.6, 0.8])[:, None]
    truth = Manifest.of(TABLE, np.tile(FACE, (6, 1, 1)))
    return fb.score((IDS, points), truth=truth, name=name, **options)


@pytest.fixture(scope="module")
def pair():
    return [scored("A", [1, 2, 2, 3, 7, 9]), scored("B", [2, 3, 3, 4, 4, 5])]


def test_metrics_as_columns(pair):
    assert fb.table(pair, intervals=False).render("markdown").splitlines()[2:6] == [
        "| Method | AUC@10% (%) ↑ | NME (%) ↓ | FR@10% (%) ↓ |",
        "| --- | --: | --: | --: |",
        "| A | 60.00 | 4.00 | **0.00** |",
        "| B | **65.00** | **3.50** | **0.00** |",
    ]


def test_groups_as_columns(pair):
    table = fb.table(pair, metrics="nme", by="subset", digits=1)
    assert table.columns == ["Method", "challenging (%) ↓", "common (%) ↓", "All (%) ↓"]
    latex = table.render("latex")
    assert r"A & 8.0 {\scriptsize [7.0, 9.0]} & \textbf{2.0} {" in latex
    assert r"B & \textbf{4.5} {\scriptsize [4.0, 5.0]} & 3.0 {" in latex
    [row, _] = read_rows(write("a.csv", table.render("csv")))
    assert [row[f"challenging nme{end}"] for end in ("", "_low", "_high")] == ["8", "7", "9"]


def test_protocols_as_columns_are_never_mixed(pair):
    other = scored("A", [1, 2, 2, 3, 7, 9], threshold=0.2)
    table = fb.table([*pair, other], intervals=False)
    assert table.columns[1:] == [
        "truth, threshold 0.1 AUC@10% (%) ↑",
        "truth, threshold 0.2 AUC@20% (%) ↑",
    ]
    assert [list(map(str, row)) for row in table.rows] == [
        ["A", "60.00", "80.00"],
        ["B", "65.00", "-"],
    ]


def test_missing_faces_show_and_an_unranked_entry_is_never_best(pair):
    leaky = scored("Leaky", [1, 1, 1, 1, 1, np.nan])
    leaky.unranked = "it saw the test subjects"
    table = fb.table([*pair, leaky], metrics="nme")
    assert [row[1].is_best for row in table.rows] == [False, True, False]
    assert table.rows[2][2].text == "83.33" and "Leaky is not ranked" in str(table)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metrics": "nmee"}, "Did you mean nme"),
        ({"by": "subsets"}, "Did you mean subset"),
        ({"like": "wu2018:2", "by": "subset"}, "do not apply"),
        ({"reported": "rows.csv"}, "Name one with --like"),
        ({"digits": -1}, "0 to 10 digits"),
    ],
)
def test_a_table_refuses_what_it_cannot_do(pair, options, message):
    with pytest.raises(BenchError, match=message):
        fb.table(pair, **options)


def test_latex_of_one_result_has_intervals_and_groups(fbench, predictions):
    result = fb.score(path := write("a.json", predictions()), "demo-landmarks")
    latex = fbench("score", path, "-p", "demo-landmarks", "--format", "latex").stdout
    for bounds in (result.metrics["nme"].ci, result.group_intervals["range"]["7.5"]["nme"]):
        assert "[{:.2f}, {:.2f}]".format(*bounds) in latex


def test_a_group_of_one_subject_has_no_interval():
    table = TABLE | {"subject": list("abcdee")}
    points = np.tile(FACE, (6, 1, 1))
    result = fb.score((IDS, points + np.arange(6)[:, None, None]), truth=Manifest.of(table, points))
    assert list(result.group_intervals["subset"]) == ["common"]


def test_a_group_that_holds_every_face_has_the_whole_sets_interval():
    faces, boxes, scores = simulated_subjects(np.random.default_rng(0), 10, 5)
    ids = list(map(str, range(50)))
    truth = Manifest.of({"id": ids, "subject": [f"s{n // 5}" for n in range(50)]}, face_boxes=faces)
    found = np.c_[boxes, scores].reshape(2, -1, 5).swapaxes(0, 1)
    result = fb.score((ids, found), truth=truth, task="detection")
    [intervals] = result.group_intervals["face size"].values()
    assert intervals == {key: approx(m.ci, abs=0.5) for key, m in result.metrics.items()}


def test_plots_are_a_column_wide_and_carry_the_headline(pair, fbench):
    for result in pair:
        result.save(f"results/{result.name}.json")
    fbench("plot", "results", "-o", "figures")
    assert b"/MediaBox [ 0 0 234 " in Path("figures/truth-ced.pdf").read_bytes()
    assert Image.open("figures/truth-ced.png").width == 975
    svg = Path("figures/truth-ced.svg").read_text()
    assert svg.index("AUC@10% (%) ↑") < svg.index(">65.00<") < svg.index(">60.00<")
    fbench("plot", "results", "-o", "figures", "--fold", 1, fails="go with --protocol")
    fbench("plot", "results", "-o", "figures", "--width", 80, fails="in inches")


def test_seeds_are_one_curve_with_a_band():
    seeds = [scored("A", [error] * 6, seed=seed) for seed, error in enumerate((1.5, 4.5))]
    [line] = charts(load_rows(seeds), "truth")["ced"].lines
    at_three = np.searchsorted(line.series.x, 3)
    assert (line.series.name, line.series.figure) == ("A (2 seeds)", "70.00 ± 21.21")
    assert (line.series.y[at_three], line.series.spread[at_three]) == approx((50, 50 * 2**0.5))


def test_too_many_curves_are_not_dropped_in_silence():
    results = [scored(f"e{n}", [1 + n / 2] * 6, intervals=False) for n in range(MOST_CURVES + 1)]
    with pytest.warns(BenchWarning, match="12 of the 13"):
        svg = fb.plot(results, "figures")[1].read_text()
    assert ">e11<" in svg and ">e12<" not in svg


@pytest.mark.parametrize("name", ["W" * 90, "A long name, $with$ many words " * 4])
def test_a_legend_is_whole_and_covers_nothing(name):
    series = [Series(name, np.arange(3.0), np.arange(3.0), figure="100.00 ± 10.00")] * 3
    figure = plots.curves(Chart.of(Curve("x", "y"), series, name, "AUC"))
    FigureCanvasAgg(figure).print_png(io.BytesIO())
    [axes] = figure.axes
    boxes = [text.get_window_extent() for text in (*figure.texts, axes.title)]
    for place, box in enumerate(boxes):
        assert figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max)
        assert box.count_overlaps([axes.bbox, *boxes[:place]]) == 0
    written = "".join(text.get_text() for text in figure.texts).replace("\\", "")
    assert written.replace(" ", "").count(name.replace(" ", "")) == 3


def test_styles_differ_without_colour():
    styles = [LineStyle.number(index) for index in range(MOST_CURVES)]
    assert len({(style.marker, style.is_filled) for style in styles}) == MOST_CURVES
    assert len({style.dashes for style in styles[:6]}) == 6


def test_a_det_plot_is_on_the_probit_scale():
    x, y = np.array([0, 0.1, 1, 10, 50, 100]), np.array([100, 40, 20, 5, 0, 0.0])
    kind = Curve("FMR (%)", "FNMR (%)", normal_deviates=True)
    chart = Chart.of(kind, [Series("a", x, y), Series("perfect", x, 0 * y)], "DET")
    points, none = (line.points for line in chart.lines)
    for axis, places, rates in ((chart.x, points[:, 0], x[1:4]), (chart.y, points[:, 1], y[1:4])):
        assert axis.low + places * (axis.high - axis.low) == approx(norm.ppf(rates / 100))
        assert [value for value, _ in axis.ticks] == approx(
            [norm.ppf(float(text) / 100) for _, text in axis.ticks]
        )
    assert len(none) == 0


def test_long_ticks_leave_room_for_the_axis_label():
    rates = np.array([0.0001, 1, 50])
    kind = Curve("FMR (%)", "FNMR (%)", normal_deviates=True)
    figure = plots.curves(Chart.of(kind, [Series("a", rates, rates[::-1])], "DET"))
    FigureCanvasAgg(figure).print_png(io.BytesIO())
    assert figure.axes[0].yaxis.label.get_window_extent().x0 >= 0
