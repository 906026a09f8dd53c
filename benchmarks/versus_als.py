"""Our models beside pyspark.ml's ALS, in one warm session, from cached DataFrames.

python -m benchmarks.versus_als [--sets epinions 10m] [--work fit top score rank32 plus]

ALS runs the same rank and rounds, at the best of the block counts tried. It uses native BLAS where the
system has it, unless --java-blas is given; run both, since either may be the faster.
"""

import argparse
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from pyspark.ml.recommendation import ALS
from pyspark.sql import DataFrame, SparkSession

from benchmarks.data import cached
from benchmarks.timing import drain, heading, row, seconds
from socialrec_spark import MERP, PMF, SPMF, GraphEmbedding, SPMFPlus, local_session

WORK = ("fit", "top", "score", "rank32", "plus")


def als(blocks: int, rank: int = 10, rounds: int = 15) -> ALS:
    return ALS(rank=rank, maxIter=rounds, numUserBlocks=blocks, numItemBlocks=blocks, seed=0)


def best_blocks(ratings: DataFrame, counts: list[int], rounds: int) -> int:
    """The block count at which ALS runs that many rounds soonest."""
    if len(counts) == 1:
        return counts[0]
    times = {count: seconds(partial(als(count, rounds=rounds).fit, ratings)) for count in counts}
    print(f"ALS's seconds for {rounds} rounds, by block count:", times, file=sys.stderr)
    return min(times, key=times.get)


def blas(spark: SparkSession) -> str:
    return spark._jvm.dev.ludovic.netlib.blas.BLAS.getInstance().getClass().getName()


def compare(
    spark: SparkSession, name: str, work: list[str], block_counts: list[int], report: Callable[..., None]
) -> None:
    ratings, trust = cached(spark, name)
    is_small = ratings.count() < 2 * 10**6
    repeats, models = 2 if is_small else 1, {}

    def fit(label: str, estimator: Any, repeats: int = repeats) -> float:
        return seconds(lambda: models.update({label: estimator.fit(ratings)}), repeats)

    # On large data, a short fit is enough to choose the block count.
    blocks = best_blocks(ratings, block_counts, rounds=15 if is_small else 2)
    als_fit = fit("ALS", als(blocks))
    vectors = GraphEmbedding(embedding="spectral").transform(trust).localCheckpoint()
    ours = {"SPMF": SPMF(trust=trust), "PMF": PMF(maxIter=15), "MERP": MERP(embeddings=vectors, maxIter=15)}
    for label, estimator in ours.items():
        report(name, f"{label} fit (ALS in {blocks} blocks)", fit(label, estimator, 2), als_fit)
    if "top" in work:
        als_top = seconds(lambda: drain(models["ALS"].recommendForAllUsers(10)))
        for label in ours:
            report(
                name,
                f"{label} top-10",
                seconds(lambda m=models[label]: drain(m.recommendForAllUsers(10)), 2),
                als_top,
            )
        if "plus" in work:
            plus_fit = fit("SPMFPlus", SPMFPlus(trust=trust), 1)
            plus_top = seconds(lambda: drain(models["SPMFPlus"].recommendForAllUsers(10)))
            report(
                name, f"SPMFPlus fit ({plus_fit:.1f} s) and top-10", plus_fit + plus_top, als_fit + als_top
            )
    if "score" in work:
        times = {
            label: seconds(lambda m=models[label]: drain(m.transform(ratings)), 3) for label in ["ALS", *ours]
        }
        for label in ours:
            report(name, f"{label} scoring every rated pair", times[label], times["ALS"])
    if "rank32" in work and not is_small:
        report(
            name,
            "SPMF fit at rank 32",
            fit("SPMF", SPMF(trust=trust, rank=32)),
            fit("ALS", als(blocks, rank=32)),
        )
    for label in models.keys() - {"ALS"}:
        models[label].unpersist()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", default=["epinions", "10m"])
    parser.add_argument("--work", nargs="+", choices=WORK, default=WORK)
    parser.add_argument("--blocks", nargs="+", type=int, default=[2, 4, 10])
    parser.add_argument("--java-blas", action="store_true")
    arguments = parser.parse_args()
    spark = local_session(graphframes=False, native_blas=not arguments.java_blas)
    print("ALS's BLAS:", blas(spark))
    # Warms the JVM and the workers.
    compare(spark, "filmtrust", ["top", "score", "plus"], [2], lambda *_: None)
    heading("data", "work", "ours, s", "ALS, s", "times faster")
    for name in arguments.sets:
        compare(
            spark, name, arguments.work, arguments.blocks, lambda *cells: row(*cells, cells[3] / cells[2])
        )


if __name__ == "__main__":
    main()
