"""How a fit's cost changes with size, skew, executors and blocks, and what an update saves.

python -m benchmarks.scaling split size skew executors blocks update [--algorithms spmf spmf-plus]
"""

import argparse
import os
import statistics
import subprocess
import sys
from pathlib import Path

import pyspark
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from benchmarks.data import cached, paths
from benchmarks.timing import drain, heading, passes, row, seconds, watched
from socialrec_spark import local_session
from socialrec_spark.data.splits import uniform_by
from socialrec_spark.ml.registry import estimator_for


def fit_seconds(name: str, ratings: DataFrame, trust: DataFrame, repeats: int = 1, **params: object) -> float:
    return seconds(lambda: estimator_for(name, trust, **params).fit(ratings).unpersist(), repeats)


def split(spark: SparkSession, _: list[str]) -> None:
    """An SPMF fit, part by part. Overhead is the time of a pass over empty blocks; traffic is the rest of a pass."""
    heading(
        "data",
        "read",
        "index",
        "blocks",
        "hits",
        "kernels",
        "traffic",
        "overhead",
        "driver",
        "fit, s",
        "MB a round",
    )
    for name in ("filmtrust", "epinions", "1m", "10m", "10m-users", "10m-items"):
        reading = seconds(
            lambda name=name: [drain(spark.read.parquet(path)) for path in paths(spark, name)], 2
        )
        ratings, trust = cached(spark, name)
        with passes(spark) as found, watched() as usage:
            model = estimator_for("spmf", trust).fit(ratings)
        empty = model.fitted.indexed.data.blocks.map(lambda *_: 0).cache()
        overhead = seconds(lambda empty=empty: empty.sum(lambda *_: {"none": 0}), 5)
        rounds, history, timings = found[-14:], model.summary.history, model.summary.timings
        whole, kernels = (
            statistics.median(getattr(one, part) for one in rounds) for part in ("seconds", "kernel_seconds")
        )
        usual = statistics.median(record["seconds"] for record in history)
        per_round = (kernels, whole - kernels - overhead, overhead, usual - whole)
        before = (
            reading,
            timings["indexing"] - found[1].seconds,
            found[1].seconds,
            history[0]["seconds"] - usual,
        )
        row(
            name,
            *before,
            *(15 * part for part in per_round),
            usage.seconds,
            round((rounds[-1].sent + rounds[-1].received) / 1e6),
        )
        model.unpersist()


def size(spark: SparkSession, algorithms: list[str]) -> None:
    spark.catalog.clearCache()
    heading("model", "data", "fit from Parquet, s", "peak GiB: driver", "JVM", "workers", "all")
    for name in algorithms:
        for data in ("10m-users", "100m"):
            ratings, trust = (spark.read.parquet(path) for path in paths(spark, data))
            with watched() as usage:
                fit_seconds(name, ratings, trust)
            row(
                name, data, usage.seconds, *(usage.peak[part] for part in ("driver", "jvm", "workers", "all"))
            )


def skew(spark: SparkSession, algorithms: list[str]) -> None:
    """Each skewed input is set against one with as many extra rows, spread evenly."""
    ratings, trust = cached(spark, "10m")

    def more(table: DataFrame, rows: int, *columns: str) -> DataFrame:
        return table.union(
            spark.range(rows).selectExpr(*(f"int({column})" for column in columns)).toDF(*table.columns)
        )

    cases = {
        "an item that 90% of users rated": [
            (more(ratings, 180_000, "id", item, "4"), trust) for item in ("0", "id % 50000")
        ],
        "a user with 100k ratings": [
            (more(ratings, 100_000, user, "id", "4"), trust) for user in ("0", "id")
        ],
        "a user with 1M followers": [
            (ratings, more(trust, 10**6, "id + 1", dst)) for dst in ("0", "id * 7 % 200000")
        ],
    }
    heading("model", "skew", "skewed, s", "even, s", "ratio")
    for name in algorithms:
        for label, inputs in cases.items():
            skewed, even = (fit_seconds(name, *tables) for tables in inputs)
            row(name, label, skewed, even, skewed / even)


def executors(spark: SparkSession, _: list[str]) -> None:
    """Each cluster is a process of its own, confined to as many cores as it has executors."""
    script = (
        "import os, sys; count = int(sys.argv[1]); os.sched_setaffinity(0, range(count))\n"
        "from benchmarks.scaling import cached, fit_seconds, local_session\n"
        "conf = {'spark.master': f'local-cluster[{count},1,4096]'}\n"
        "conf |= {'spark.executor.memory': '4g', 'spark.default.parallelism': str(count)}\n"
        "java = '-XX:+UseParallelGC -XX:+UseTransparentHugePages -XX:ActiveProcessorCount=1'\n"
        "conf['spark.executor.extraJavaOptions'] = java\n"
        "print(fit_seconds('spmf', *cached(local_session(False, conf=conf), '10m'), repeats=3))"
    )
    home = {"SPARK_HOME": str(Path(pyspark.__file__).parent), "SPARK_LOCAL_IP": "127.0.0.1"}
    home["SPARK_SCALA_VERSION"] = "2.12" if spark.version < "4" else "2.13"
    one, two = (
        float(subprocess.check_output([sys.executable, "-c", script, count], env=os.environ | home))
        for count in "12"
    )
    heading("SPMF at 10M, one executor, s", "two, s", "times faster")
    row(one, two, one / two)


def blocks(spark: SparkSession, _: list[str]) -> None:
    ratings, trust = cached(spark, "1m")
    heading("SPMF at 1M, blocks", "MB that the driver receives in a round", "s a round")
    for count in (2, 20, 200):
        with passes(spark) as found:
            fit_seconds("spmf", ratings, trust, numBlocks=count, maxIter=3)
        row(count, found[-1].received / 1e6, found[-1].seconds)


def update(spark: SparkSession, algorithms: list[str]) -> None:
    """5% of the users are new. A MERP retrain makes its embeddings again, by the fastest method."""
    ratings, trust = cached(spark, "10m")

    def is_new(column: str) -> F.Column:
        return uniform_by([column], 0, "new users") < 0.05

    new_edge = is_new("src") | is_new("dst")
    changes = ratings.where(is_new("user")).localCheckpoint(), trust.where(new_edge).localCheckpoint()
    heading("model", "update, s", "retrain, s", "times faster")
    for name in [*algorithms, "merp"]:
        params = {"embedding": "spectral"} if name == "merp" else {}
        model = estimator_for(name, trust.where(~new_edge), **params).fit(ratings.where(~is_new("user")))
        updating = seconds(lambda model=model: model.update(*changes).unpersist(), 2)
        retraining = fit_seconds(name, ratings, trust, **params)
        row(name, updating, retraining, retraining / updating)
        model.unpersist()


def main() -> None:
    studies = {study.__name__: study for study in (split, size, skew, executors, blocks, update)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="+", choices=studies)
    parser.add_argument("--algorithms", nargs="+", default=["spmf", "spmf-plus"])
    arguments = parser.parse_args()
    spark = local_session(graphframes=False)
    for name in arguments.algorithms:
        fit_seconds(name, *cached(spark, "1m"))  # warms the JVM and the workers
    for study in arguments.studies:
        studies[study](spark, arguments.algorithms)


if __name__ == "__main__":
    main()
