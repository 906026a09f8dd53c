"""Splits that hash ids, so that they do not change with the rows' order or partitions."""

from collections.abc import Sequence

from pyspark.sql import Column
from pyspark.sql import functions as F

from socialrec_spark.engine.outputs import column_named


def uniform_by(columns: Sequence[str], seed: int, purpose: str) -> Column:
    """A number in [0, 1) for each combination of ids. They are hashed as text, so 7 and "7" agree."""
    ids = (column_named(name).cast("string") for name in columns)
    return F.shiftrightunsigned(F.xxhash64(F.lit(f"{seed}/{purpose}"), *ids), 11) / 2.0**53
