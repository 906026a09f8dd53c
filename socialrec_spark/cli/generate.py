import click

from socialrec_spark.cli import options


@click.command("generate")
@click.option("--users", type=click.IntRange(min=1), default=5_000)
@click.option("--items", type=click.IntRange(min=1), default=2_000)
@click.option("--ratings", type=click.IntRange(min=1), default=150_000)
@click.option("--edges", type=click.IntRange(min=0), default=40_000)
@click.option(
    "--test-fraction",
    type=click.FloatRange(0, 0.9),
    default=0.2,
    help="The share of the ratings that go to test/.",
)
@click.option("--seed", type=click.IntRange(min=0), default=0)
@options.out
@options.output_format
@options.verbose
def command(
    users: int,
    items: int,
    ratings: int,
    edges: int,
    test_fraction: float,
    seed: int,
    out: str,
    format_: str,
    verbose: bool,
) -> None:
    """Make synthetic data, in the folders ratings/, test/ and trust/."""
    from socialrec_spark.cli.job import Job
    from socialrec_spark.data.splits import uniform_by
    from socialrec_spark.data.synthetic import generate
    from socialrec_spark.engine.outputs import check_output

    job = Job(verbose=verbose)
    check_output(job.spark, out)
    rated, trust = generate(job.spark, users, items, ratings, edges, seed)
    tables = {"ratings": rated, "trust": trust}
    if test_fraction:
        is_test = uniform_by(["user", "item"], seed, "generated test") < test_fraction
        tables |= {"ratings": rated.where(~is_test), "test": rated.where(is_test)}
    for name, frame in tables.items():
        job.write(frame, f"{out}/{name}", format_, seed=seed)
