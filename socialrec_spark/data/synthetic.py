"""Seeded synthetic ratings and trust of any size, made in Spark. `planted.py` holds the model."""

from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from socialrec_spark.data.planted import World, WorldSettings

_ROWS_PER_TASK = 5_000_000


def generate(
    spark: SparkSession,
    users: int,
    items: int,
    ratings: int,
    edges: int,
    seed: int = 0,
    partitions: int | None = None,
    **shape: float,
) -> tuple[DataFrame, DataFrame]:
    """Ratings (user, item, rating, time) and trust (src, dst), with exactly the rows asked for.

    Ids count from 0. `shape` takes the other fields of `WorldSettings`. The frames are lazy, and
    their rows do not depend on `partitions`.
    """
    settings = WorldSettings(users=users, items=items, ratings=ratings, edges=edges, seed=seed, **shape)  # type: ignore[arg-type]

    def frame(draw: Callable[[World, int], dict[str, np.ndarray]], rows: int, schema: str) -> DataFrame:
        def draw_chunks(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            world = World(settings)
            for batch in batches:
                for chunk in batch.column(0).to_pylist():
                    yield pa.RecordBatch.from_pydict(draw(world, chunk))

        wanted = partitions or max(spark.sparkContext.defaultParallelism, rows // _ROWS_PER_TASK)
        chunks = spark.range(settings.chunks, numPartitions=min(wanted, settings.chunks))
        return chunks.mapInArrow(draw_chunks, schema)  # type: ignore[arg-type]

    return (
        frame(World.ratings, ratings, "user long, item long, rating float, time long"),
        frame(World.edges, edges, "src long, dst long"),
    )
