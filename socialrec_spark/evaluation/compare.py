"""Which model suits the data, and does the graph help?"""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

from pyspark.sql import DataFrame

from socialrec_spark.core.loop import Progress
from socialrec_spark.data.ingest import Sources
from socialrec_spark.errors import SocialRecError
from socialrec_spark.evaluation import compare_report
from socialrec_spark.evaluation.candidates import Candidate
from socialrec_spark.evaluation.intervals import ERRORS, METRICS, loss
from socialrec_spark.evaluation.metrics import GROUPS
from socialrec_spark.evaluation.study import RANKERS, Study
from socialrec_spark.evaluation.trials import Result, Trials, pooled
from socialrec_spark.evaluation.verdict import graph_verdict
from socialrec_spark.ml.names import DEFAULT


def default_algorithms(has_graph: bool, implicit: bool) -> list[str]:
    return [DEFAULT] if implicit else [DEFAULT, "spmf", "pmf", *["trustsvd"] * has_graph]


def references(implicit: bool) -> list[str]:
    """These are in every comparison."""
    return list(RANKERS) if implicit else ["bias", "als", *RANKERS]


def compare(
    ratings: DataFrame,
    trust: DataFrame | None = None,
    algorithms: str | Sequence[str | Candidate] | None = None,
    out: str | None = None,
    *,
    split: str = "kfold",
    folds: int = 5,
    trainRatio: float = 0.8,
    repeats: int = 5,
    k: int = 10,
    fullList: bool = False,
    seed: int = 0,
    implicitPrefs: bool = False,
    sources: Sources | None = None,
    progress: Progress | None = None,
    **dataParams: Any,
) -> dict[str, Any]:
    """Fit the algorithms and the references on the same splits, and return what results.json holds.

    `split` is kfold, ratio, time or cold-users. `dataParams` are Params such as `userCol` or `directed`.
    With `out`, that folder gets results.json, two CSV files and report.html, and a second call goes on
    from the fits that the first one finished.
    """
    study = Study(split, folds, trainRatio, repeats, seed, implicitPrefs, sources or Sources(), dataParams)
    if algorithms is None:
        algorithms = default_algorithms(trust is not None, implicitPrefs)
    candidates = with_references([algorithms] if isinstance(algorithms, str) else algorithms, study)
    with study.opened(
        ratings, trust, candidates, out, {"command": "compare"}, k=k, full_list=fullList, progress=progress
    ) as (trials, folder):
        comparison = run_comparison(trials, study, candidates)
    if folder:
        compare_report.write(comparison, folder)
    return comparison


def with_references(algorithms: Sequence[str | Candidate], study: Study) -> list[Candidate]:
    chosen = [Candidate(each, each) if isinstance(each, str) else each for each in algorithms]
    labels = [candidate.label for candidate in chosen]
    added = [Candidate(name, name) for name in references(study.implicit) if name not in labels]
    return [study.prepared(candidate) for candidate in [*chosen, *added]]


def run_comparison(trials: Trials, study: Study, candidates: list[Candidate]) -> dict[str, Any]:
    results = trials.run(candidates, study.splits())
    failed = {result.label: result.error for result in results if result.error}
    fitted = [candidate for candidate in candidates if candidate.label not in failed]
    if not fitted:
        raise SocialRecError(f"every model failed; the first: {results[0].error}")
    main = "ndcg" if study.implicit else "rmse"
    ranked = _best_first(fitted, results, main)
    metrics = [name for name in METRICS if not (study.implicit and name in ERRORS)]
    metrics = [name for name in metrics if any(pooled(results, each.label, name) for each in ranked)]
    best = {name: _best_first(fitted, results, name)[0].label for name in metrics}
    baselines = {name: "bias" if name in ERRORS else "popularity" for name in metrics}

    def by_group(label: str, minus: dict[str, str]) -> dict[str, Any]:
        return {
            group: {name: pooled(results, label, name, group, minus.get(name)) for name in metrics}
            for group in GROUPS
        }

    def summary(candidate: Candidate) -> dict[str, Any]:
        own = [result for result in results if result.label == candidate.label]
        coverage = [share for result in own if (share := result.metrics["all"]["coverage"]) is not None]
        return {
            "algorithm": candidate.algorithm,
            "params": candidate.values(),
            "usesGraph": candidate in social,
            "fitSeconds": fmean(result.fit_seconds for result in own),
            "embeddingSeconds": own[0].embedding_seconds,
            "distributed": own[0].distributed,
            "coverage": fmean(coverage) if coverage else None,
            "metrics": by_group(candidate.label, {}),
            "minusBaseline": by_group(candidate.label, baselines),
            "minusBest": by_group(candidate.label, best),
        }

    has_graph = trials.indexed.data.follows.entries > 0
    social = [each for each in ranked if has_graph and each.takes_graph and not each.shuffled_graph]
    # The social model that predicts ratings best is often not the one that ranks best.
    tested = {name: _best_first(social, results, _kind_of(name))[0] for name in metrics if social}
    twins = {each.label: _with_shuffled_graph(each) for each in tested.values()}
    if new := [twin for twin in twins.values() if twin not in candidates]:
        results += trials.run(new, study.splits(), "shuffled graph")
    graph: dict[str, Any] = {
        "models": {name: candidate.label for name, candidate in tested.items()},
        "minusShuffled": {
            group: {
                name: pooled(results, each.label, name, group, twins[each.label].label)
                for name, each in tested.items()
            }
            for group in GROUPS
        },
    }
    graph["verdict"], graph["sentence"] = graph_verdict(graph, has_graph, trials.k)

    counted = [result.metrics for result in results if result.label == ranked[0].label]
    return study.record(trials) | {
        "metrics": metrics,
        "best": best,
        "baselines": baselines,
        "graph": graph,
        "testRows": {group: sum(each[group]["rows"] or 0 for each in counted) for group in GROUPS},
        "models": {candidate.label: summary(candidate) for candidate in ranked},
        "failed": failed,
        "fits": [_record(result) for result in results if not result.error],
    }


def _kind_of(metric: str) -> str:
    return "rmse" if metric in ERRORS else "ndcg"


def _with_shuffled_graph(candidate: Candidate) -> Candidate:
    return replace(candidate, label=f"{candidate.label}, shuffled graph", shuffled_graph=True)


def _best_first(candidates: list[Candidate], results: list[Result], metric: str) -> list[Candidate]:
    return sorted(candidates, key=lambda candidate: loss(metric, pooled(results, candidate.label, metric)))


def _record(result: Result) -> dict[str, Any]:
    return {
        "model": result.label,
        "split": result.split,
        "fitSeconds": result.fit_seconds,
        "reused": result.reused,
        "lastRound": result.last_round,
        "metrics": result.metrics,
    }
