"""The benchmarks' inputs as Parquet, made once and kept under out/bench.

python -m benchmarks.data NAME ...
"""

import os
import sys
from pathlib import Path

from pyspark.sql import DataFrame, SparkSession

from socialrec_spark import generate, local_session
from socialrec_spark.data.files import read_table
from socialrec_spark.data.public import fetch

FOLDER = Path("out/bench").absolute()
# users, items, ratings, edges
GENERATED = {
    "1m": (20_000, 5_000, 10**6, 200_000),
    "10m": (200_000, 50_000, 10**7, 2 * 10**6),
    "10m-items": (50_000, 500_000, 10**7, 500_000),
    "10m-users": (500_000, 50_000, 10**7, 5 * 10**6),  # a tenth of 100m
    "100m": (5 * 10**6, 500_000, 10**8, 5 * 10**7),
}


def data_dir() -> Path | None:
    """A local copy of the public sets, if there is one."""
    local = Path(os.environ.get("SOCIALREC_DATA", "missing"))
    return local if local.is_dir() else None


def location(name: str, table: str) -> str:
    return str(FOLDER / name / table)


def paths(spark: SparkSession, name: str) -> tuple[str, str]:
    """Ratings and trust, with integer ids, which ALS needs."""
    ratings, trust = location(name, "ratings"), location(name, "trust")
    if not Path(trust, "_SUCCESS").exists():
        if name in GENERATED:
            rated, edges = generate(spark, *GENERATED[name])
        else:
            public = fetch(name, data_dir())
            rated, edges = (
                read_table(spark, public.train, "ratings").frame,
                read_table(spark, public.trust, "trust").frame,
            )
        rated.selectExpr("int(user)", "int(item)", "float(rating)").write.mode("overwrite").parquet(ratings)
        edges.selectExpr("int(src)", "int(dst)").write.mode("overwrite").parquet(trust)
    return ratings, trust


def cached(spark: SparkSession, name: str) -> tuple[DataFrame, DataFrame]:
    spark.catalog.clearCache()
    ratings, trust = (spark.read.parquet(path).cache() for path in paths(spark, name))
    ratings.count()
    trust.count()
    return ratings, trust


if __name__ == "__main__":
    for name in sys.argv[1:]:
        paths(local_session(graphframes=False), name)
