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
