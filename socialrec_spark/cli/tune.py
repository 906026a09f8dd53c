from typing import TYPE_CHECKING, Any

import click

from socialrec_spark.cli import options
from socialrec_spark.cli.trials import data_params, read_inputs, trial_options
from socialrec_spark.errors import InputError
from socialrec_spark.ml.names import DEFAULT, ESTIMATORS

if TYPE_CHECKING:
    from socialrec_spark.ml.params import SettingsParams


@click.command("tune")
@click.option("--algorithm", type=click.Choice([*ESTIMATORS, "als", "als-implicit"]), default=DEFAULT)
@options.ratings_and_trust
@click.option(
    "--metric",
    type=click.Choice(["rmse", "mae", "ndcg", "recall"]),
    help="What to optimise.  [default: rmse, or ndcg where no ratings are predicted]",
)
@click.option(
    "--search",
    type=click.Choice(["auto", "grid", "optuna"]),
    default="auto",
    help="auto takes the grid if it has no more points than --trials.",
)
@click.option("--trials", type=click.IntRange(min=1), default=30, help="Settings that Optuna tries.")
@click.option(
    "--space",
    "spaces",
    metavar="PARAM=A,B,C",
    multiple=True,
    help="The values to try for a Param, in place of its usual ones; repeatable.",
)
@click.option("--only-space", is_flag=True, help="Search only the Params of --space.")
@options.overrides
@trial_options(folds=3)
@options.reading
def command(
    algorithm: str,
    ratings: str | None,
    trust: str | None,
    dataset: str | None,
    data_dir: str | None,
    metric: str | None,
    search: str,
    trials: int,
    spaces: tuple[str, ...],
    only_space: bool,
    overrides: tuple[str, ...],
    out: str,
    split: str,
    folds: int,
    train_ratio: float,
    repeats: int,
    top: int,
    seed: int,
    implicit: bool,
    **reading: Any,
) -> None:
    """Search for Params on validation folds, and write a file for `train --config`."""
    from socialrec_spark.cli.job import Job, public_set
    from socialrec_spark.cli.params import parse_overrides
    from socialrec_spark.evaluation.candidates import Candidate
    from socialrec_spark.evaluation.tune import tune
    from socialrec_spark.evaluation.tune_report import as_text
    from socialrec_spark.ml.progress import progress_on_stderr

    holder = Candidate(algorithm, algorithm).holder()
    shared, rest = data_params(overrides, reading)
    fixed, space = parse_overrides(rest, holder), dict(_values(text, holder) for text in spaces)
    points = [fixed, *(fixed | {name: value} for name, values in space.items() for value in values)]
    needs_jar = [Candidate(algorithm, algorithm, point).needs_jar for point in points]
    if public := public_set(dataset, data_dir, ratings=ratings):
        ratings, trust = public.train, trust or public.trust
    job = Job(graphframes=any(needs_jar), **reading)
    with progress_on_stderr() as progress:
        tuning = tune(
            **read_inputs(job, str(ratings), trust, implicit),
            algorithm=algorithm,
            out=out,
            params=fixed,
            space=space,
            onlySpace=only_space,
            metric=metric,
            search=search,
            trials=trials,
            split=split,
            folds=folds,
            trainRatio=train_ratio,
            repeats=repeats,
            k=top,
            seed=seed,
            progress=progress,
            **shared,
        )
    folder = out.rstrip("/")
    click.echo(
        f"{as_text(tuning)}\nThe Params are in {folder}/tuned.toml, and the report is {folder}/report.html"
    )


def _values(text: str, holder: "SettingsParams") -> tuple[str, list[Any]]:
    from socialrec_spark.cli.params import parse_overrides

    name, equals, values = (part.strip() for part in text.partition("="))
    if not (equals and values):
        raise InputError(f"--space takes PARAM=A,B,C, not {text!r}")
    return name, [parse_overrides([f"{name}={value}"], holder)[name] for value in values.split(",")]
