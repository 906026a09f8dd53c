from typing import Any

import click

from socialrec_spark.cli import options
from socialrec_spark.errors import InputError


@click.command("update")
@options.model
@options.path("--ratings", "New ratings. Each replaces the pair's earlier one.")
@options.path("--trust", "New edges.")
@options.path("--unfollows", "Edges to remove.")
@options.path("--forget", "Users to remove, with their ratings and edges.")
@options.reading
def command(
    model: str,
    ratings: str | None,
    trust: str | None,
    unfollows: str | None,
    forget: str | None,
    **reading: Any,
) -> None:
    """Fold changes into the live model, and publish it as a new version."""
    from socialrec_spark.cli.job import Job
    from socialrec_spark.cli.publishing import publish
    from socialrec_spark.cli.results import show_summary
    from socialrec_spark.data.ingest import Sources
    from socialrec_spark.engine.filesystem import Location
    from socialrec_spark.engine.versions import Versions
    from socialrec_spark.ml.progress import progress_on_stderr

    if not (ratings or trust or unfollows or forget):
        raise InputError("give at least one of --ratings, --trust, --unfollows and --forget")
    job = Job(**reading)
    versions = Versions(Location(job.spark, model))
    base = job.load_model(model)
    versions.check_writable()
    with progress_on_stderr() as progress:
        updated = base.update(
            job.read_if_any(ratings, "events" if base.fitted.algorithm.is_implicit else "ratings"),
            job.read_if_any(trust, "trust"),
            unfollows=job.read_if_any(unfollows, "trust"),
            forget=job.read_if_any(forget, "users"),
            sources=Sources(ratings or "ratings", trust or "trust"),
            progress=progress,
        )
    if updated is base:
        click.echo(f"Nothing changed: version {base.version} already holds all of this")
        return
    updated.summary.cleaned["skippedRows"] = job.skipped_rows
    show_summary(updated.summary)
    publish(updated.setParams(**job.own_columns), versions, expected=base.version)
