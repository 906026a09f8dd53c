"""MAE and RMSE of each model with default Params on the public sets' test files, on the in-process back end.

python -m benchmarks.accuracy --data-dir DIR [--algorithms pmf sorec]
"""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import Any

from benchmarks.public import load
from socialrec_spark.core.backend import LocalBlocks
from socialrec_spark.core.dataset import Dataset, Pairs
from socialrec_spark.core.training import train
from socialrec_spark.data.public import NAMES
from socialrec_spark.evaluation.metrics import Metrics, measure
from socialrec_spark.graph.embedding import EmbeddingSettings, embed
from socialrec_spark.kernels import sparse
from socialrec_spark.ml.names import ESTIMATORS, WITHOUT_GRAPH
from socialrec_spark.ml.registry import estimator_for


def measured(
    name: str, data: Dataset, test: Pairs, k: int | None = None, **params: Any
) -> dict[str, Metrics]:
    """MERP and ERP get `spectral` embeddings, which need no Spark."""
    algorithm = estimator_for(name, **params).algorithm()
    if name in WITHOUT_GRAPH:
        data = replace(data, follows=sparse.empty(data.users))
    if algorithm.uses_embeddings:
        data = replace(data, embeddings=embed(None, data.graph, EmbeddingSettings(embedding="spectral")))
    return measure(data, algorithm.scorer(train(algorithm, data).state, data), LocalBlocks([test]), k)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-dir", type=Path, required=True)
    parser.add_argument("--algorithms", nargs="+", default=list(ESTIMATORS))
    arguments = parser.parse_args()
    sets = [load(arguments.data_dir, name) for name in NAMES]
    print("| MAE / RMSE | " + " | ".join(NAMES) + " |\n" + "|---" * (len(NAMES) + 1) + "|")
    for name in arguments.algorithms:
        results = (measured(name, *data_set)["all"] for data_set in sets)
        print(
            f"| {ESTIMATORS[name] + ' (nos)' * (name in WITHOUT_GRAPH)} | "
            + " | ".join(f"{r['mae']:.4f} / {r['rmse']:.4f}" for r in results)
            + " |",
            flush=True,
        )


if __name__ == "__main__":
    main()
