import click

from socialrec_spark.cli import options


@click.command("reproduce")
@click.argument("paper", type=click.Choice(["spmf", "merp"]))
@click.option(
    "--out", metavar="DIR", required=True, help="A new or empty folder, or that of a run to go on with."
)
@click.option("--data-dir", metavar="DIR", help="Take each data set from DIR/NAME, and do not download it.")
@click.option("--quick", is_flag=True, help="The smallest data set, with fewer folds and shorter sweeps.")
@click.option(
    "--repeats", type=click.IntRange(min=1), help="SPMF's folds of 5, or MERP's random splits, to run."
)
@click.option("--seed", type=click.IntRange(min=0), default=0)
@options.verbose
def command(
    paper: str, out: str, data_dir: str | None, quick: bool, repeats: int | None, seed: int, verbose: bool
) -> None:
    """Repeat a paper's experiments, and judge its claims."""
    from socialrec_spark.cli.job import Job, say
    from socialrec_spark.evaluation.reproduce import reproduce

    job = Job(verbose=verbose, graphframes=paper == "merp")
    result = reproduce(
        paper, out, spark=job.spark, dataDir=data_dir, quick=quick, repeats=repeats, seed=seed, progress=say
    )
    for claim in result.claims:
        click.echo(f"{claim.verdict}: {claim.text}")
    click.echo(f"Wrote {result.report.removeprefix('file:')}")
