"""One result as one self-contained page."""

from faceland_bench import tasks
from faceland_bench.display import plots
from faceland_bench.imaging import decoding, drawing
from faceland_bench.reports import pages, summary
from faceland_bench.scoring.evaluation import Evaluation
from faceland_bench.scoring.result import Result


def report_page(result: Result, evaluation: Evaluation, images: bool = False) -> str:
    """Face images, with their true points, go in only when `images` is set."""
    kinds, heading = tasks.get(result.task).curves, summary.heading(result)
    curves = [
        (f"{name.upper()} curve", plots.curves(kinds[name], [(result.name, curve)], heading))
        for name, curve in result.curves.items()
    ]
    pictures = [
        (caption, plots.data_url(plots.encoded(figure, "svg")))
        for caption, figure in (*curves, *evaluation.figures())
    ]
    tiles, legend = evaluation.worst_cases() if images else ([], "")
    return pages.render(
        "report.html",
        title=f"{result.name} on {heading}",
        result=result,
        tables=[summary.by_metric(result), *summary.breakdowns(result)],
        pictures=pictures,
        worst=tiles and plots.data_url(decoding.encoded("worst.png", drawing.sheet(tiles)), "png"),
        legend=legend,
        methods=summary.methods_paragraph(result),
    )
