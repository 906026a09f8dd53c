"""The fits on one data set."""

from dataclasses import dataclass, field
from typing import Any

from socialrec_spark.evaluation.analysis.summary import sizes
from socialrec_spark.evaluation.papers.study import Fits, Plan, papers_params
from socialrec_spark.evaluation.trials import Candidate, Trials, make_splits

RATIOS = (80, 60, 40, 20)  # percent for training
OURS, PAPERS = "MERP", "MERP, paper's settings"
RIVALS = {
    "PMF": "pmf",
    "UserMean": "user-mean",
    "ItemMean": "item-mean",
    "NMF": "nmf",
    "BPMF": "bpmf",
    "SoMF": "somf",
    "ERP": "erp",
}
DEEPWALK, BFS, DFS = "DeepWalk", "node2vec BFS", "node2vec DFS"
STRATEGIES = {
    DEEPWALK: "deepwalk",
    BFS: "node2vec-bfs",
    DFS: "node2vec-dfs",
    "LINE": "line",
    "Spectral": "spectral",
}
SWEPT = "yelp"  # Figures 2 and 3 take five embeddings and ranks up to 100, so they use the smallest set
DIMENSIONS = (1, *range(10, 101, 10))  # the paper starts at 0, but a rank is at least 1
QUICK_DIMENSIONS = (1, 10, 30, 50)


@dataclass(frozen=True)
class Study:
    name: str
    sizes: dict[str, Any]
    errors: dict[int, Fits]  # by ratio
    strategies: dict[int, Fits] = field(default_factory=dict)  # by ratio
    dimensions: dict[int, Fits] = field(default_factory=dict)  # by rank


def measure(name: str, trials: Trials, plan: Plan) -> Study:
    if name == SWEPT:
        # At rank 100 a fit takes under 2 GiB. Distributed, each task would send 300 MB in each round.
        trials.most_bytes_in_a_task = 4 * 2**30
    splits = {
        ratio: make_splits("ratio", train_ratio=ratio / 100, repeats=plan.repeats, seed=plan.seed)
        for ratio in RATIOS
    }

    def by_ratio(candidates: list[Candidate], stage: str) -> dict[int, Fits]:
        results = trials.run(
            candidates, [split for own in splits.values() for split in own], f"{name}, {stage}"
        )
        labels = {ratio: {split.label for split in own} for ratio, own in splits.items()}
        return {
            ratio: Fits([result for result in results if result.split in labels[ratio]]) for ratio in RATIOS
        }

    methods = [
        *(plan.candidate(label, algorithm) for label, algorithm in RIVALS.items()),
        plan.candidate(OURS, "merp"),
        plan.candidate(PAPERS, "merp", **papers_params("merp")),
        plan.candidate("Bias", "bias"),
    ]
    errors = by_ratio(methods, "Table 1")
    if name != SWEPT:
        return Study(name, sizes(trials.indexed.data), errors)
    strategies = [plan.candidate(label, "merp", embedding=method) for label, method in STRATEGIES.items()]
    by_strategy, by_rank = by_ratio(strategies, "embeddings"), {}
    for rank in QUICK_DIMENSIONS if plan.quick else DIMENSIONS:
        both = [plan.candidate(OURS, "merp", rank=rank), plan.candidate("PMF", "pmf", rank=rank)]
        by_rank[rank] = Fits(trials.run(both, splits[RATIOS[0]][:1], f"{name}, rank {rank}"))
    return Study(name, sizes(trials.indexed.data), errors, by_strategy, by_rank)
