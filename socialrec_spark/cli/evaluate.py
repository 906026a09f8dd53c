import json
from typing import Any

import click

from socialrec_spark.cli import options


@click.command("evaluate")
@options.model_version
@options.path("--test", "Ratings that the model was not trained on.")
@options.public_set
@click.option("--top", type=click.IntRange(min=1), default=10, metavar="K", help="The length of the lists.")
@click.option(
    "--full-list/--no-full-list", default=None, help="The full-list NDCG; by default if it is quick."
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with groups by activity too.")
@options.overrides
@options.reading
def command(
    model: str,
    version: str | None,
    test: str | None,
    dataset: str | None,
    data_dir: str | None,
    top: int,
    full_list: bool | None,
    as_json: bool,
    overrides: tuple[str, ...],
    **reading: Any,
) -> None:
    """Measure a model beside Bias and Popularity, on all, warm and cold rows."""
    from socialrec_spark.cli.job import Job, public_set
    from socialrec_spark.cli.results import show_metrics
    from socialrec_spark.evaluation.evaluate import evaluate

    public = public_set(dataset, data_dir, test=test)
    job = Job(**reading)
    fitted = job.scoring_model(model, version, overrides)
    table = job.read(
        public.test if public else str(test), "events" if fitted.fitted.algorithm.is_implicit else "ratings"
    )
    results = evaluate(fitted, table.frame, top, fullList=full_list, source=table.source)
    if as_json:
        click.echo(json.dumps({"modelVersion": fitted.version, "k": top, "models": results}, indent=2))
    else:
        show_metrics(results, top)
