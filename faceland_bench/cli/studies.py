"""study."""

from typing import Any

import click

from faceland_bench.cli import options


@click.command()
@click.argument("name", required=False)
@options.protocol(multiple=True)
@options.output(
    options.FOLDER,
    "Results go to OUTPUT/<protocol>/<cell>/.",
    required=False,
    default="runs",
    show_default=True,
)
@click.option(
    "--entrant", "entrants", multiple=True, help="In place of the study's; may be repeated."
)
@click.option("--column", "columns", multiple=True, help="Only this column; may be repeated.")
@options.seeds
@click.option(
    "--landmarks", type=options.PATH, multiple=True, help="Add a column aligned by this submission."
)
@options.recipe
@options.folds
@options.validation
@options.annotations
@click.option("--dry-run", is_flag=True, help="List the jobs and estimate their time.")
@click.option(
    "--executor", type=click.Choice(["local", "slurm"]), default="local", show_default=True
)
@click.option(
    "--jobs", type=click.IntRange(1, 256), default=1, show_default=True, help="Local jobs at once."
)
@options.pairs(
    "--slurm", "slurm", "A submitit parameter, such as partition=gpu or gpus_per_node=1."
)
@options.overwrite
@options.form()
def study(
    name: str | None,
    dry_run: bool,
    executor: str,
    jobs: int,
    slurm: dict[str, Any],
    form: str,
    **rest: Any,
) -> None:
    """Run a grid of trainings and print its table.

    NAME is a bundled study or a .toml file; without it, the studies are listed.
    """
    from faceland_bench.cli.progress import Terminal
    from faceland_bench.display.table import Cell, Table
    from faceland_bench.errors import BenchError
    from faceland_bench.reports import study_table
    from faceland_bench.runs import executors, study

    if name is None:
        rows = [[Cell(name), Cell(study.read_study(name).description)] for name in study.names()]
        click.echo(Table("Studies", ["Name", "What"], rows), nl=False)
        return
    if executor == "slurm" and rest["preset"] is None and executors.asks_for_gpus(slurm):
        rest["preset"] = "paper"
    plan = study.plan_study(name, **rest)
    if dry_run:
        minutes = [seconds / 60 for seconds in plan.estimates()]
        rows = [
            [Cell(str(job)), Cell.number(time, digits=1)]
            for job, time in zip(plan.jobs, minutes, strict=True)
        ]
        total = f"{len(rows):,} jobs: about {sum(minutes):,.0f} min, one at a time on this machine."
        click.echo(Table("Jobs", ["Job", "Minutes"], rows, [total]).render(form), nl=False)
        return
    numbers = {key: int(value) for key, value in slurm.items() if str(value).isdecimal()}
    with Terminal() as monitor:
        plan.run(executor, jobs, slurm | numbers, monitor)
    click.echo("\n".join(table.render(form) for table in study_table.tables(plan)), nl=False)
    if plan.failures:
        raise BenchError(
            f"{len(plan.failures)} jobs failed; run it again to retry them. "
            f"First: {plan.failures[0]}"
        )


COMMANDS = (study,)
