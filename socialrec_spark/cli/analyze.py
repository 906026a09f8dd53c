from typing import Any

import click

from socialrec_spark.cli import options


@click.command("analyze")
@options.ratings_and_trust
@options.out
@click.option("--directed", is_flag=True, help="An edge counts one way only.")
@click.option("--pairs", type=click.IntRange(min=1), default=200_000, help="Pairs of users in each sample.")
@click.option("--seed", type=click.IntRange(min=0), default=0)
@options.reading
def command(
    ratings: str | None,
    trust: str | None,
    dataset: str | None,
    data_dir: str | None,
    out: str,
    directed: bool,
    pairs: int,
    seed: int,
    **reading: Any,
) -> None:
    """Describe the data, and how friends' ratings go together."""
    from socialrec_spark.cli.job import Job, public_set
    from socialrec_spark.data.ingest import Sources
    from socialrec_spark.engine.filesystem import Location
    from socialrec_spark.evaluation.analyze import analyze
    from socialrec_spark.evaluation.report import ReportFolder

    if public := public_set(dataset, data_dir, ratings=ratings):
        ratings, trust = public.all_ratings, trust or public.trust
    assert ratings is not None
    job = Job(**reading)
    ReportFolder(Location(job.spark, out)).check_unused()
    rated, edges = job.read_ratings_and_trust(ratings, trust)
    sources = Sources(ratings, trust or "trust")
    analysis = analyze(
        rated,
        edges,
        out,
        pairs=pairs,
        sources=sources,
        skippedRows=job.skipped_rows,
        directed=directed,
        seed=seed,
    )
    for claim in analysis.observations:
        click.echo(f"{claim.verdict}: {claim.text} {claim.evidence}")
    click.echo(f"Wrote {str(analysis.report).removeprefix('file:')}")
