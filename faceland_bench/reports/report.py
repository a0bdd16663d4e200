"""One result as one self-contained page."""

from faceland_bench.display import plots
from faceland_bench.imaging import decoding, drawing
from faceland_bench.reports import pages, plotting, summary
from faceland_bench.reports.rows import Row
from faceland_bench.scoring.evaluation import Evaluation
from faceland_bench.scoring.result import Result


def _address(picture: drawing.Picture) -> str:
    return plots.data_url(decoding.encoded("tile.png", picture), "png")


def report_page(result: Result, evaluation: Evaluation, images: bool = False) -> str:
    """Face images, with their true points, go in only when `images` is set."""
    row, heading = Row.of(result), summary.heading(result)
    pictures = [
        (caption, plots.data_url(plots.encoded(figure, "svg")))
        for caption, figure in evaluation.figures()
    ]
    cases, legend = evaluation.worst_cases() if images else ([], "")
    return pages.render(
        "report.html",
        root=None,
        title=f"{result.name} on {heading}",
        result=result,
        figures=summary.with_meanings(row),
        charts=plotting.charts([row], heading).values(),
        breakdowns=summary.breakdowns(row),
        pictures=pictures,
        worst=[[(_address(picture), caption) for picture, caption in case] for case in cases],
        legend=legend,
        methods=summary.methods_paragraph(result),
    )
