"""Flags and Params that `compare` and `tune` share."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import click

from socialrec_spark.cli import options

if TYPE_CHECKING:
    from socialrec_spark.cli.job import Job


def trial_options(folds: int) -> options.Decorator:
    return options.together(
        click.option(
            "--out",
            metavar="DIR",
            required=True,
            help="A new or empty folder, or that of a run to go on with.",
        ),
        click.option("--split", type=click.Choice(["kfold", "ratio", "time", "cold-users"]), default="kfold"),
        click.option("--folds", type=click.IntRange(min=2), default=folds, help="For kfold and cold-users."),
        click.option("--train-ratio", type=float, default=0.8, help="For ratio and time."),
        click.option("--repeats", type=click.IntRange(min=1), default=folds, help="For ratio."),
        click.option("--top", type=click.IntRange(min=1), default=10, metavar="K", help="The lists' length."),
        click.option("--seed", type=click.IntRange(min=0), default=0, help="Of the splits and the fits."),
        click.option("--implicit", is_flag=True, help="The rows are clicks, likes or plays; repeats add up."),
    )


def data_params(overrides: Iterable[str], reading: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """The Params of `--set` that describe the data, and the overrides that are left for the algorithms."""
    from socialrec_spark.cli.params import parse_overrides
    from socialrec_spark.evaluation.candidates import DataParams

    names = DataParams.declared.keys() - {"seed"}
    own = [override for override in overrides if override.partition("=")[0].strip() in names]
    params = parse_overrides(own, DataParams())
    DataParams(**params)  # refuses bad values before Spark starts
    options.move_column_params(params, reading)
    return params, [override for override in overrides if override not in own]


def read_inputs(job: "Job", ratings: str, trust: str | None, implicit: bool) -> dict[str, Any]:
    """The arguments of `compare` and `tune` that stand for the files."""
    from socialrec_spark.data.ingest import Sources

    rated, edges = job.read_ratings_and_trust(ratings, trust, implicit)
    sources = Sources(ratings, trust or "trust")
    return {"ratings": rated, "trust": edges, "implicitPrefs": implicit, "sources": sources}
