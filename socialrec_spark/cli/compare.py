from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from socialrec_spark.cli import options
from socialrec_spark.cli.trials import data_params, read_inputs, trial_options
from socialrec_spark.errors import InputError

if TYPE_CHECKING:
    from socialrec_spark.evaluation.candidates import Candidate


@click.command("compare")
@options.ratings_and_trust
@click.option(
    "--algorithms",
    metavar="NAMES",
    help="Separated by commas.  [default: spmf-plus, spmf, pmf and, with a graph, trustsvd]",
)
@click.option(
    "--config",
    "configs",
    type=click.Path(exists=True, dir_okay=False),
    multiple=True,
    help="Add the model of a TOML file, such as `tune` writes; repeatable.",
)
@click.option(
    "--set",
    "overrides",
    metavar="[MODEL.]PARAM=VALUE",
    multiple=True,
    help="Set a Param of one model, or of all that have it but the references; repeatable.",
)
@trial_options(folds=5)
@click.option("--full-list", is_flag=True, help="Add the full-list NDCG, which scores every item.")
@options.reading
def command(
    ratings: str | None,
    trust: str | None,
    dataset: str | None,
    data_dir: str | None,
    algorithms: str | None,
    configs: tuple[str, ...],
    overrides: tuple[str, ...],
    out: str,
    split: str,
    folds: int,
    train_ratio: float,
    repeats: int,
    top: int,
    seed: int,
    implicit: bool,
    full_list: bool,
    **reading: Any,
) -> None:
    """Find which model suits the data, and whether the graph helps."""
    from socialrec_spark.cli.job import Job, public_set
    from socialrec_spark.evaluation.candidates import Candidate
    from socialrec_spark.evaluation.compare import compare, default_algorithms, references
    from socialrec_spark.evaluation.compare_report import as_text
    from socialrec_spark.ml.progress import progress_on_stderr

    names = [name.strip() for name in (algorithms or "").split(",") if name.strip()]
    if not (names or configs):
        names = default_algorithms(bool(trust or dataset), implicit)
    shared, rest = data_params(overrides, reading)
    chosen = [*(Candidate(name, name) for name in names), *(_configured(path, configs) for path in configs)]
    candidates = _with_overrides(chosen, references(implicit), rest)
    if public := public_set(dataset, data_dir, ratings=ratings):
        ratings, trust = public.all_ratings, trust or public.trust
    job = Job(graphframes=any(candidate.needs_jar for candidate in candidates), **reading)
    with progress_on_stderr() as progress:
        comparison = compare(
            **read_inputs(job, str(ratings), trust, implicit),
            algorithms=candidates,
            out=out,
            split=split,
            folds=folds,
            trainRatio=train_ratio,
            repeats=repeats,
            k=top,
            fullList=full_list,
            seed=seed,
            progress=progress,
            **shared,
        )
    click.echo(f"{as_text(comparison)}\nThe report is {out.rstrip('/')}/report.html")


def _configured(path: str, every_path: tuple[str, ...]) -> "Candidate":
    from socialrec_spark.cli.params import read_config
    from socialrec_spark.evaluation.candidates import Candidate, DataParams

    name, params = read_config(path)
    if not isinstance(name, str):
        raise InputError(f'{path} needs a line such as algorithm = "spmf"')
    own = {key: value for key, value in params.items() if key not in DataParams.of_the_run()}
    for key in params.keys() - own.keys():
        click.echo(
            f"{path}: {key} is left out, since it must be the same for all models; use --set", err=True
        )
    stems = [Path(other).stem for other in every_path]
    return Candidate(f"{name} ({Path(path).stem if len(set(stems)) == len(stems) else path})", name, own)


def _with_overrides(
    chosen: list["Candidate"], references: list[str], overrides: list[str]
) -> list["Candidate"]:
    from socialrec_spark.cli.params import parse_overrides
    from socialrec_spark.evaluation.candidates import Candidate

    labels = [candidate.label for candidate in chosen]
    candidates = [*chosen, *(Candidate(name, name) for name in references if name not in labels)]
    for override in overrides:
        target, equals, value = override.partition("=")
        model, _, name = target.strip().rpartition(".")
        if model:
            hits = [each for each in candidates if model in (each.label, each.algorithm)]
        else:
            hits = [each for each in candidates[: len(chosen)] if name in each.holder().declared]
        if not hits:
            lacking = f"is called {model!r}" if model else f"has the Param {name!r}"
            raise InputError(f"--set {override}: none of the models {lacking}")
        for hit in hits:
            params = {**hit.params, **parse_overrides([name + equals + value], hit.holder())}
            candidates[candidates.index(hit)] = replace(hit, params=params)
    return candidates
