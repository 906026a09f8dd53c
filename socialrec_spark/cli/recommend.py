from typing import Any

import click

from socialrec_spark.cli import options


@click.command("recommend")
@options.model_version
@click.option("--top", type=click.IntRange(min=1), default=10, metavar="K", help="Items for each user.")
@options.path("--users", "Whom to recommend to, known or not; by default everyone.")
@options.path("--items", "What may be shown; by default everything.")
@options.path("--exclude", "Pairs of user and item to leave out, besides those already rated.")
@click.option("--explain", is_flag=True, help="Add reasons. They reveal which friends liked an item.")
@options.output_table
@options.overrides
@options.reading
def command(
    model: str,
    version: str | None,
    top: int,
    users: str | None,
    items: str | None,
    exclude: str | None,
    explain: bool,
    out: str,
    format_: str,
    versioned: bool,
    overrides: tuple[str, ...],
    **reading: Any,
) -> None:
    """List each user's best unrated items: user, item, rank, score."""
    from socialrec_spark.cli.job import Job
    from socialrec_spark.engine.outputs import UNWRITTEN_COLD, check_output

    job = Job(**reading)
    check_output(job.spark, out, versioned)
    fitted = job.scoring_model(model, version, overrides)
    lists = fitted.lists(
        job.read(users, "users").frame if users else None,
        top,
        items=job.read(items, "items").frame if items else None,
        exclude=job.read_if_any(exclude, "pairs", "exclude"),
        explain=explain,
    )
    reasons = ["entry.shares", "entry.friends", "entry.ownItems"] if explain else []
    rows = lists.selectExpr("user", "coldStart", "posexplode(recommendations) AS (place, entry)")
    table = rows.selectExpr(
        "user",
        "entry.item",
        "place + 1 AS rank",
        "entry.rating AS score",
        *reasons,
        f"coldStart AS {UNWRITTEN_COLD}",
    )
    job.write(table, out, format_, versioned, model=model, modelVersion=fitted.version, overrides=overrides)
