"""A search for one algorithm's Params on validation splits."""

from collections.abc import Mapping
from dataclasses import replace
from statistics import fmean
from typing import Any

from pyspark.sql import DataFrame

from socialrec_spark.core.loop import Progress
from socialrec_spark.data.ingest import Sources
from socialrec_spark.errors import InputError, SocialRecError
from socialrec_spark.evaluation import tune_report
from socialrec_spark.evaluation.candidates import Candidate
from socialrec_spark.evaluation.intervals import ERRORS, loss
from socialrec_spark.evaluation.search import Point, Space, grid, optuna_search, size_of
from socialrec_spark.evaluation.study import RANKERS, Study
from socialrec_spark.evaluation.trials import Result, Trials, pooled
from socialrec_spark.ml.names import DEFAULT

GOALS = ("rmse", "mae", "ndcg", "recall")
SEARCHES = ("auto", "grid", "optuna")
_START = "start"


def tune(
    ratings: DataFrame,
    trust: DataFrame | None = None,
    algorithm: str = DEFAULT,
    out: str | None = None,
    *,
    params: Mapping[str, Any] | None = None,
    space: Space | None = None,
    onlySpace: bool = False,
    metric: str | None = None,
    search: str = "auto",
    trials: int = 30,
    split: str = "kfold",
    folds: int = 3,
    trainRatio: float = 0.8,
    repeats: int = 3,
    k: int = 10,
    seed: int = 0,
    implicitPrefs: bool = False,
    sources: Sources | None = None,
    progress: Progress | None = None,
    **dataParams: Any,
) -> dict[str, Any]:
    """Search on splits of `ratings`, which must hold no test rows, and return what results.json holds.

    Its "params" are the winner's, ready for the estimator. `params` stay fixed. `space` gives lists of
    values that replace or add to the algorithm's own, or with `onlySpace` are all that is searched.
    With `out`, that folder gets tuned.toml, results.json and report.html, and a second call goes on
    from the fits that the first one finished.
    """
    study = Study(split, folds, trainRatio, repeats, seed, implicitPrefs, sources or Sources(), dataParams)
    start = study.prepared(Candidate(algorithm, algorithm, params or {}))
    space = space_of(start, space or {}, onlySpace)
    only_ranks = start.maths().is_implicit or algorithm in RANKERS
    metric = metric or ("ndcg" if only_ranks else "rmse")
    if metric not in GOALS:
        raise InputError(f"the metric must be one of {', '.join(GOALS)}, not {metric!r}")
    if only_ranks and metric in ERRORS:
        raise InputError(f"{algorithm} predicts no ratings here, so tune it for ndcg or recall")
    if search not in SEARCHES:
        raise InputError(f"the search must be one of {', '.join(SEARCHES)}, not {search!r}")
    if trials < 1:
        raise InputError(f"trials must be at least 1, not {trials}")
    owner, top = {"command": "tune", "algorithm": algorithm}, None if metric in ERRORS else k
    with study.opened(ratings, trust, [start], out, owner, k=top, progress=progress) as (runner, folder):
        tuning = run_search(runner, study, start, space, metric, search, trials)
    if folder:
        tune_report.write(tuning, folder)
    return tuning


def space_of(start: Candidate, given: Space, only_given: bool = False) -> dict[str, list[Any]]:
    """The values to try: each Param's declared ones unless it is fixed, with `given` in their place."""
    declared = {name: field.metadata["rule"].search for name, field in start.holder().declared.items()}
    own = {name: values for name, values in declared.items() if values and name not in start.params}
    space = {}
    for name, values in {**({} if only_given else own), **given}.items():
        if isinstance(values, str) or not hasattr(values, "__len__") or not len(values):
            raise InputError(f"the space of {name} must be a list of values, not {values!r}")
        if name in start.params:
            raise InputError(f"{name} is both fixed and searched")
        tried = (replace(start, params={**start.params, name: value}) for value in values)
        space[name] = list(dict.fromkeys(each.holder().getOrDefault(name) for each in tried))
    if not space:
        raise InputError(
            f"{start.algorithm} has no Params left to search; name some, with values, in the space"
        )
    return space


def run_search(
    runner: Trials, study: Study, start: Candidate, space: Space, metric: str, search: str, trials: int
) -> dict[str, Any]:
    """The starting Params always take part, so that the winner is never worse than they are."""
    if search == "auto":
        search = "grid" if size_of(space) <= trials else "optuna"
    points = {_START: {name: start.holder().getOrDefault(name) for name in space}}
    results: list[Result] = runner.run([replace(start, label=_START)], study.splits(), "starting Params")

    def losses(batch: list[Point]) -> list[float]:
        first = len(points)
        new = {
            f"trial {first + at}": point for at, point in enumerate(p for p in batch if p != points[_START])
        }
        candidates = [replace(start, label=label, params={**start.params, **new[label]}) for label in new]
        if new:
            results.extend(runner.run(candidates, study.splits(), f"trials {first}-{first + len(new) - 1}"))
        points.update(new)
        labels = {repr(point): label for label, point in points.items()}
        return [loss(metric, pooled(results, labels[repr(point)], metric)) for point in batch]

    def summary(label: str) -> dict[str, Any]:
        own = [result for result in results if result.label == label]
        return {
            "label": label,
            "params": points[label],
            "score": pooled(results, label, metric),
            "minusStart": pooled(results, label, metric, minus=_START),
            "fitSeconds": fmean(result.fit_seconds for result in own),
            "reused": all(result.reused for result in own),
            "error": next((result.error for result in own if result.error), None),
        }

    if search == "grid":
        losses(grid(space))
    else:
        optuna_search(space, losses, trials, study.seed)
    tried = [summary(label) for label in points]
    best = min(tried, key=lambda trial: loss(metric, trial["score"]))
    if best["score"] is None:
        raise SocialRecError(
            f"no trial gave a {metric}: {best['error'] or 'no validation rating is relevant'}"
        )
    chosen = {**study.data_params, **start.params, **best["params"]}
    return study.record(runner) | {
        "algorithm": start.algorithm,
        "metric": metric,
        "search": search,
        "space": dict(space),
        "startParams": start.values(),
        "params": {name: value for name, value in chosen.items() if value is not None},
        "best": best,
        "trials": tried,
    }
