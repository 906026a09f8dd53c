from typing import Any

import click

from socialrec_spark.cli import options


@click.command("score")
@options.model_version
@options.path("--pairs", "Pairs of user and item. Their other columns are kept.", required=True)
@options.output_table
@options.overrides
@options.reading
def command(
    model: str,
    version: str | None,
    pairs: str,
    out: str,
    format_: str,
    versioned: bool,
    overrides: tuple[str, ...],
    **reading: Any,
) -> None:
    """Predict ratings: user, item, prediction, coldStart."""
    from socialrec_spark.cli.job import Job
    from socialrec_spark.engine.outputs import check_output

    job = Job(**reading)
    check_output(job.spark, out, versioned)
    fitted = job.scoring_model(model, version, overrides)
    scored = fitted.transform(job.read(pairs, "pairs").frame)
    job.write(scored, out, format_, versioned, model=model, modelVersion=fitted.version, overrides=overrides)
