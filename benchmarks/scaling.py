"""How a fit's cost changes with size, skew and blocks, and what an update saves.

python -m benchmarks.scaling rounds size als skew blocks update [--algorithms spmf spmf-plus]
"""

import argparse
import statistics

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from benchmarks import versus_als
from benchmarks.data import cached, paths
from benchmarks.timing import heading, passes, row, seconds, watched
from socialrec_spark import local_session
from socialrec_spark.data.splits import uniform_by
from socialrec_spark.ml.registry import estimator_for


def fit_seconds(name: str, ratings: DataFrame, trust: DataFrame, repeats: int = 1, **params: object) -> float:
    return seconds(lambda: estimator_for(name, trust, **params).fit(ratings).unpersist(), repeats)


def rounds(spark: SparkSession, given: argparse.Namespace) -> None:
    """What the cost model predicts."""
    heading("data", "MB in a round of SPMF", "s for 15 median rounds")
    for name in given.sets:
        ratings, trust = (spark.read.parquet(path) for path in paths(spark, name))
        with passes() as found:
            model = estimator_for("spmf", trust).fit(ratings)
        usual = statistics.median(record["seconds"] for record in model.summary.history)
        row(name, round((found[-1].sent + found[-1].received) / 1e6), 15 * usual)
        model.unpersist()


def size(spark: SparkSession, given: argparse.Namespace) -> None:
    spark.catalog.clearCache()
    heading("model", "data", "fit from Parquet, s", "peak GiB: driver", "JVM", "workers", "all")
    for name in given.algorithms:
        for data in ("10m-users", "100m"):
            ratings, trust = (spark.read.parquet(path) for path in paths(spark, data))
            with watched() as usage:
                fit_seconds(name, ratings, trust)
            row(
                name, data, usage.seconds, *(usage.peak[part] for part in ("driver", "jvm", "workers", "all"))
            )


def als(spark: SparkSession, given: argparse.Namespace) -> None:
    """SPMF and then ALS at 100M, from Parquet. Run it with a --heap that suits ALS."""
    ratings, trust = (spark.read.parquet(path) for path in paths(spark, "100m"))
    ours = fit_seconds("spmf", ratings, trust)
    count = versus_als.best_blocks(ratings, given.blocks, rounds=1)
    theirs = seconds(lambda: versus_als.als(count).fit(ratings))
    heading("SPMF at 100M, s", "ALS, s", "times faster", "ALS's blocks", "its BLAS")
    row(ours, theirs, theirs / ours, count, versus_als.blas(spark))


def skew(spark: SparkSession, given: argparse.Namespace) -> None:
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
    for name in given.algorithms:
        for label, inputs in cases.items():
            skewed, even = (fit_seconds(name, *tables) for tables in inputs)
            row(name, label, skewed, even, skewed / even)


def blocks(spark: SparkSession, _: argparse.Namespace) -> None:
    ratings, trust = cached(spark, "1m")
    heading("SPMF at 1M, blocks", "MB that the driver receives in a round", "s a round")
    for count in (2, 20, 200):
        with passes() as found:
            fit_seconds("spmf", ratings, trust, numBlocks=count, maxIter=3)
        row(count, found[-1].received / 1e6, found[-1].seconds)


def update(spark: SparkSession, given: argparse.Namespace) -> None:
    """5% of the users are new. A MERP retrain makes its embeddings again, by the fastest method."""
    ratings, trust = cached(spark, "10m")

    def is_new(column: str) -> F.Column:
        return uniform_by([column], 0, "new users") < 0.05

    new_edge = is_new("src") | is_new("dst")
    changes = ratings.where(is_new("user")).localCheckpoint(), trust.where(new_edge).localCheckpoint()
    heading("model", "update, s", "retrain, s", "times faster")
    for name in [*given.algorithms, "merp"]:
        params = {"embedding": "spectral"} if name == "merp" else {}
        model = estimator_for(name, trust.where(~new_edge), **params).fit(ratings.where(~is_new("user")))
        updating = seconds(lambda model=model: model.update(*changes).unpersist(), 2)
        retraining = fit_seconds(name, ratings, trust, **params)
        row(name, updating, retraining, retraining / updating)
        model.unpersist()


def main() -> None:
    studies = {study.__name__: study for study in (rounds, size, als, skew, blocks, update)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="+", choices=studies)
    parser.add_argument("--algorithms", nargs="+", default=["spmf", "spmf-plus"])
    parser.add_argument(
        "--sets", nargs="+", default=["epinions", "10m", "10m-users", "10m-items"], help="for rounds"
    )
    parser.add_argument(
        "--heap", help="the JVM's memory, such as 14g, of which Spark then caches its usual share"
    )
    parser.add_argument("--blocks", nargs="+", type=int, default=[2, 4, 10], help="for ALS to choose from")
    parser.add_argument("--java-blas", action="store_true", help="for ALS")
    arguments = parser.parse_args()
    memory = {"spark.driver.memory": arguments.heap, "spark.memory.fraction": "0.6"} if arguments.heap else {}
    spark = local_session(graphframes=False, native_blas=not arguments.java_blas, conf=memory)
    for name in arguments.algorithms:
        fit_seconds(name, *cached(spark, "1m"))  # warms the JVM and the workers
    for study in arguments.studies:
        studies[study](spark, arguments)


if __name__ == "__main__":
    main()
