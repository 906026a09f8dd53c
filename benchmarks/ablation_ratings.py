"""The accuracy of SPMFPlus's ratings, and what each part adds. It prints the tables of the docs.

python benchmarks/ablation_ratings.py --data-dir DIR [--validation] [--seeds 3]
"""

import argparse
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
from public import load

from socialrec_spark.algorithms.bias import Bias
from socialrec_spark.algorithms.plus.ratings.model import RatingModel
from socialrec_spark.core.dataset import Dataset, Pairs
from socialrec_spark.core.training import train
from socialrec_spark.kernels import sparse

SETS = ("ciao", "epinions", "yelp", "douban", "filmtrust", "coat")
BINS = 10
FEW_RATINGS = 5


def calibration_error(probabilities: np.ndarray, happened: np.ndarray) -> float:
    """The mean gap between probability and frequency, over bins of equal width."""
    bins = np.minimum(probabilities * BINS, BINS - 1).astype(int)
    return np.abs(np.bincount(bins, probabilities - happened)).sum() / len(bins)


def measure(data: Dataset, test: Pairs, seed: int) -> dict[str, float]:
    def rmse(predictions: np.ndarray, rows: np.ndarray | slice = slice(None)) -> float:
        errors = (predictions - test.ratings)[rows]
        return np.sqrt(np.mean(errors**2)) if len(errors) else np.nan

    def refitted(algorithm: RatingModel | Bias, data: Dataset = data) -> np.ndarray:
        return algorithm.scorer(train(algorithm, data).state, data).describe(None, *test[:2])["prediction"]

    model = RatingModel(seed=seed)
    state = train(model, data).state

    def described(**settings: str | bool) -> dict[str, np.ndarray]:
        return replace(model, **settings).scorer(state, data).describe(None, *test[:2])

    scorer, full = model.scorer(state, data), described()
    mean, probabilities = full["prediction"], full["probabilities"]
    happened = test.ratings[:, None] == np.array(scorer.levels)
    likeliest = np.arange(len(mean)), probabilities.argmax(axis=1)
    no_graph = refitted(model, replace(data, follows=sparse.empty(data.users)))
    is_new = np.append((data.user_counts < FEW_RATINGS) & (data.graph.lengths() > 0), False)[test.users]
    return {
        "RMSE of the mean": rmse(mean),
        "MAE of the median": np.abs(described(point_estimate="median")["prediction"] - test.ratings).mean(),
        "Calibration error, likeliest level": calibration_error(
            probabilities[likeliest], happened[likeliest]
        ),
        "Calibration error, worst level": max(map(calibration_error, probabilities.T, happened.T)),
        "Root mean square of predictionStd": np.sqrt(np.mean(full["predictionStd"] ** 2)),
        "RMSE with assumeConsumed=False": rmse(described(assume_consumed=False)["prediction"]),
        "RMSE without the graph": rmse(no_graph),
        "RMSE without histories": rmse(refitted(replace(model, history_rank=0))),
        "RMSE without factors": rmse(refitted(replace(model, rank=0))),
        "RMSE without the layer": rmse(data.scale.restore(scorer.liking.at(*test[:2]))),
        "RMSE of Bias": rmse(refitted(Bias())),
        "RMSE, users with a friend and under 5 ratings": rmse(mean, is_new),
        "The same without the graph": rmse(no_graph, is_new),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-dir", type=Path, required=True)
    parser.add_argument("--validation", action="store_true", help="score a split of the training files")
    parser.add_argument("--seeds", type=int, default=3, help="fits to average")
    arguments = parser.parse_args()
    table = defaultdict(list)
    for name in SETS:
        data, test = load(arguments.data_dir, name, arguments.validation)
        test = test._replace(users=np.maximum(test.users, -1), items=np.maximum(test.items, -1))
        runs = [measure(data, test, seed) for seed in range(arguments.seeds)]
        for figure in runs[0]:
            table[figure].append(f"{np.mean([run[figure] for run in runs]):.4f}".replace("nan", ""))
    for cells in [("", *SETS), ("---",) * (len(SETS) + 1), *((name, *row) for name, row in table.items())]:
        print("|", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
