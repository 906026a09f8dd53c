from typing import TYPE_CHECKING, Any

import click

from socialrec_spark.cli import options
from socialrec_spark.errors import InputError
from socialrec_spark.ml.names import DEFAULT, ESTIMATORS, WITHOUT_GRAPH

if TYPE_CHECKING:
    from socialrec_spark.ml.estimator import Recommender


@click.command("train")
@click.option(
    "--algorithm", type=click.Choice(list(ESTIMATORS)), help=f"[default: that of --config, or {DEFAULT}]"
)
@options.ratings_and_trust
@options.path("--embeddings", "Users' vectors from `embed`, for MERP and ERP.")
@options.model
@options.path("--test", "Ratings to evaluate the model on.")
@options.config
@options.overrides
@click.option("--implicit", is_flag=True, help="The rows are clicks, likes or plays; repeats add up.")
@click.option("--warm-start", is_flag=True, help="Begin from the live version, if there is one.")
@click.option("--checkpoint-dir", metavar="DIR", help="Keep snapshots here, so that a killed run resumes.")
@click.option(
    "--max-regression",
    type=click.FloatRange(min=0),
    metavar="MARGIN",
    help="Exit with 3 and publish nothing if the model is this much worse than the live one on --test.",
)
@options.reading
def command(
    algorithm: str | None,
    ratings: str | None,
    trust: str | None,
    dataset: str | None,
    data_dir: str | None,
    embeddings: str | None,
    model: str,
    test: str | None,
    config: str | None,
    overrides: tuple[str, ...],
    implicit: bool,
    warm_start: bool,
    checkpoint_dir: str | None,
    max_regression: float | None,
    **reading: Any,
) -> None:
    """Fit a model and publish it as a new version."""
    from socialrec_spark.cli.job import Job, public_set, say
    from socialrec_spark.cli.publishing import publish
    from socialrec_spark.cli.results import show_metrics, show_summary
    from socialrec_spark.data.ingest import Sources
    from socialrec_spark.engine.filesystem import Location
    from socialrec_spark.engine.versions import Versions
    from socialrec_spark.evaluation.evaluate import evaluate
    from socialrec_spark.evaluation.gate import check_not_worse
    from socialrec_spark.ml.estimator import FitOptions
    from socialrec_spark.ml.progress import progress_on_stderr

    flags = ({"implicitPrefs": True} if implicit else {}) | (
        {"checkpointDir": checkpoint_dir} if checkpoint_dir else {}
    )
    name, estimator = _estimator(algorithm, config, overrides, flags, reading)
    if public := public_set(dataset, data_dir, ratings=ratings):
        ratings, trust, test = public.train, trust or public.trust, test or public.test
    assert ratings is not None
    if max_regression is not None and test is None:
        raise InputError("--max-regression needs --test")
    maths = estimator.algorithm()
    if trust and (name in WITHOUT_GRAPH or not maths.takes_graph):
        say(f"{name} does not use the graph")
        trust = None
    if embeddings and not maths.uses_embeddings:
        raise InputError(f"{name} takes no --embeddings")

    job = Job(graphframes=estimator.needs_jar() and not embeddings, **reading)
    versions = Versions(Location(job.spark, model))
    versions.check_writable()
    rated, estimator.trust = job.read_ratings_and_trust(ratings, trust, maths.is_implicit)
    estimator.embeddings = job.read(embeddings, "embeddings").frame if embeddings else None
    skipped = job.skipped_rows
    held_out = job.read(test, "events" if maths.is_implicit else "ratings", "test").frame if test else None
    live = job.load_model(model) if (warm_start or max_regression is not None) and versions.live() else None
    estimator.initialModel = live if warm_start else None

    with progress_on_stderr() as progress:
        how = FitOptions(Sources(ratings, trust or "trust"), progress, keep_checkpoints=True)
        fitted = estimator.fit_with(rated, how)
    fitted.summary.cleaned["skippedRows"] = skipped
    show_summary(fitted.summary)
    if live and held_out and max_regression is not None:
        click.echo(check_not_worse(fitted, live, held_out, max_regression))
    publish(fitted, versions)
    if how.checkpoints:
        how.checkpoints.remove()
    if held_out:
        show_metrics(evaluate(fitted, held_out, source=str(test)), 10)


def _estimator(
    algorithm: str | None,
    config: str | None,
    overrides: tuple[str, ...],
    flags: dict[str, Any],
    reading: dict[str, Any],
) -> tuple[str, "Recommender"]:
    from socialrec_spark.cli.params import parse_overrides, read_config
    from socialrec_spark.ml.registry import estimator_for

    configured, params = read_config(config)
    name = algorithm or configured or DEFAULT
    estimator = estimator_for(name)
    if configured and ESTIMATORS.get(configured) != ESTIMATORS[name]:
        raise InputError(f"{config} holds Params of {configured}, not of {name}")
    params |= parse_overrides(overrides, estimator) | flags
    options.move_column_params(params, reading)
    return name, estimator.setParams(**params)
