"""PMF and SoRec beside cornac's: how long each takes to reach cornac's best RMSE on a held-out tenth.

python -m benchmarks.versus_cornac [--sets epinions 10m]

cornac's time is that of `fit` alone, at the best of its settings tried. Ours is the whole Spark fit from a
cached DataFrame, with the fewest rounds that do as well.
"""

import argparse
import itertools

import cornac
import numpy as np
import pandas as pd

from benchmarks.data import cached
from benchmarks.timing import heading, row, seconds
from socialrec_spark import evaluate, local_session
from socialrec_spark.data.splits import uniform_by
from socialrec_spark.ml.registry import estimator_for


def cornac_best(
    name: str,
    train: pd.DataFrame,
    test: pd.DataFrame,
    edges: pd.DataFrame,
    epochs: list[int],
    rates: list[float],
) -> tuple[float, float, str]:
    """RMSE, seconds and settings."""
    data = cornac.data.Dataset.from_uir(list(train.itertuples(index=False)), seed=0)
    graph = cornac.data.GraphModality(data=[(src, dst, 1.0) for src, dst in edges.itertuples(index=False)])
    data.add_modalities(user_graph=graph.build(id_map=data.uid_map))
    users, items = test.user.map(data.uid_map), test.item.map(data.iid_map)
    known = (users.notna() & items.notna()).to_numpy()
    results = []
    for count, rate in itertools.product(epochs, rates):
        kind = cornac.models.PMF if name == "pmf" else cornac.models.SoRec
        model = kind(k=10, max_iter=count, learning_rate=rate, lambda_reg=0.01, seed=0)
        elapsed = seconds(lambda model=model: model.fit(data))
        dots = np.einsum("ij,ij->i", model.U[users[known].astype(int)], model.V[items[known].astype(int)])
        predicted = np.full(len(test), data.global_mean)
        predicted[known] = data.min_rating + (data.max_rating - data.min_rating) / (1 + np.exp(-dots))
        results.append(
            (float(np.sqrt(np.mean((predicted - test.rating) ** 2))), elapsed, f"{count} epochs at {rate}")
        )
    return min(results)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", default=["epinions", "10m"])
    parser.add_argument("--epochs", nargs="+", type=int, default=[5, 20])
    parser.add_argument("--rates", nargs="+", type=float, default=[0.003, 0.01])
    arguments = parser.parse_args()
    spark = local_session(graphframes=False)
    estimator_for("pmf", None).fit(cached(spark, "filmtrust")[0])  # warms the JVM and the workers
    heading("data", "model", "cornac's best", "RMSE", "s", "our rounds", "RMSE", "s", "times faster")
    for data in arguments.sets:
        ratings, trust = cached(spark, data)
        is_test = uniform_by(["user", "item"], 0, "benchmark") < 0.1
        train, test = ratings.where(~is_test).localCheckpoint(), ratings.where(is_test).localCheckpoint()
        tables = [frame.toPandas() for frame in (train, test, trust)]
        for name in ("pmf", "sorec"):
            target, theirs, settings = cornac_best(name, *tables, arguments.epochs, arguments.rates)
            for rounds in (2, 4, 8, 15, 30):
                model = estimator_for(name, trust, maxIter=rounds).fit(train)
                rmse = next(iter(evaluate(model, test, None, baselines=False).values()))["all"]["rmse"]
                if rmse <= target:
                    break
            ours = sum(model.summary.timings.values())
            row(
                data,
                name,
                settings,
                f"{target:.4f}",
                theirs,
                rounds,
                f"{rmse:.4f}",
                ours,
                theirs / ours if rmse <= target else "not reached",
            )


if __name__ == "__main__":
    main()
