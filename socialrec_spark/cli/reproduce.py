import click

from socialrec_spark.cli import options


@click.command("reproduce")
@click.argument("paper", type=click.Choice(["spmf", "merp"]))
@click.option(
    "--out", metavar="DIR", required=True, help="A new or empty folder, or that of a run to go on with."
)
@click.option("--data-dir", metavar="DIR", help="Take each data set from DIR/NAME, and do not download it.")
@click.option("--quick", is_flag=True, help="Only the smallest data set, one split and shorter sweeps.")
@click.option(
    "--repeats",
    type=click.IntRange(min=1),
    help="How many of SPMF's 5 folds (all), or MERP's random splits (2), to run.",
)
@click.option("--seed", type=click.IntRange(min=0), default=0)
@options.verbose
def command(
    paper: str, out: str, data_dir: str | None, quick: bool, repeats: int | None, seed: int, verbose: bool
) -> None:
    """Repeat a paper's experiments, and judge its claims."""
    from socialrec_spark.cli.job import Job, public_set
    from socialrec_spark.evaluation.reproduce import PAPERS, reproduce
    from socialrec_spark.ml.progress import progress_on_stderr

    for name in PAPERS[paper].datasets_for(quick):
        public_set(name, data_dir, ratings=None)  # gives the credit, and fails before Spark starts
    spark = Job(verbose=verbose, graphframes=PAPERS[paper].needs_jar).spark
    with progress_on_stderr() as progress:
        result = reproduce(
            paper,
            out,
            spark=spark,
            dataDir=data_dir,
            quick=quick,
            repeats=repeats,
            seed=seed,
            progress=progress,
        )
    for claim in result.claims:
        click.echo(f"{claim.verdict}: {claim.text}")
    click.echo(f"Wrote {result.report.removeprefix('file:')}")
