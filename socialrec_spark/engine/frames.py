"""DataFrames to Arrow tables and back, without ever making a Row."""

from collections.abc import Callable, Iterable, Iterator
from inspect import signature
from typing import Any, TypeVar

import pyarrow as pa
from pyspark import RDD, StorageLevel
from pyspark.serializers import NoOpSerializer
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema
from pyspark.sql.types import StructType

from socialrec_spark.engine import scratch
from socialrec_spark.engine.spark_blocks import SparkBlocks
from socialrec_spark.engine.tasks import in_tasks
from socialrec_spark.engine.workers import prepare_worker
from socialrec_spark.errors import InputError

T = TypeVar("T")

CHUNK_ROWS = 5_000_000
RATINGS_PER_TASK = 50_000_000  # and for each block, by default
_BATCH_ROWS = 100_000


def cores(spark: SparkSession) -> int:
    """How many tasks run at once."""
    context = spark.sparkContext
    return max(context.defaultParallelism // int(context.getConf().get("spark.task.cpus", "1")), 1)


def task_count(spark: SparkSession, ratings: int) -> int:
    """Every task returns a full set of statistics, so there are no more than cores and memory call for."""
    return max(cores(spark), -(-ratings // RATINGS_PER_TASK))


class Tables(SparkBlocks[pa.Table]):
    """A DataFrame as Arrow tables, at least one for each partition."""

    def __init__(self, frame: DataFrame, chunk_rows: int = CHUNK_ROWS) -> None:
        if frame.isStreaming:
            raise InputError("streaming DataFrames are not supported: use foreachBatch")
        spark = frame.sparkSession
        scratch.sweep(spark.sparkContext)
        schema = arrow_schema(spark, frame.schema)
        batches = _arrow_batches(frame)
        partitions = batches.getNumPartitions()
        batches = (
            batches.coalesce(max(cores(spark), partitions // 16)) if partitions else batches.repartition(1)
        )
        self._batches: RDD = RDD(batches, spark.sparkContext, NoOpSerializer())

        def tables(partition: int, messages: Iterable[bytes]) -> Iterator[tuple[int, pa.Table]]:
            read = (pa.ipc.read_record_batch(pa.py_buffer(message), schema) for message in messages)
            return ((partition, table) for table in _chunks(read, chunk_rows, schema))

        super().__init__(in_tasks(self._batches, tables), batches.getNumPartitions(), cores(spark))

    def cache(self) -> "Tables":
        self._batches.persist(StorageLevel.MEMORY_AND_DISK)
        return self

    def uncache(self) -> None:
        self._batches.unpersist()
        for sent in self._derived:
            sent.uncache()


def _arrow_batches(frame: DataFrame) -> Any:
    """What `toArrow` collects, left on the executors. The public way, mapInArrow, takes six times as long."""
    # Unlike an action, this plans with the settings of the thread's session: Spark's defaults if it has none.
    own = frame.sparkSession._jsparkSession
    before = own.getActiveSession()
    own.setActiveSession(own)
    try:
        return frame._jdf.toArrowBatchRdd().toJavaRDD()
    finally:
        if before.isDefined():
            own.setActiveSession(before.get())
        else:
            own.clearActiveSession()


def arrow_schema(spark: SparkSession, schema: StructType) -> pa.Schema:
    options: dict[str, Any] = (
        {"timezone": "UTC"} if "timezone" in signature(to_arrow_schema).parameters else {}
    )
    if spark.version >= "4" and spark.conf.get("spark.sql.execution.arrow.useLargeVarTypes") == "true":
        options["prefers_large_types"] = True
    return to_arrow_schema(schema, **options)


def _chunks(batches: Iterable[pa.RecordBatch], rows: int, schema: pa.Schema) -> Iterator[pa.Table]:
    """Batches joined into tables of about `rows`. No batches make one empty table."""
    held: list[pa.RecordBatch] = []
    count = 0
    for batch in batches:
        if count >= rows:
            yield pa.Table.from_batches(held)
            held, count = [], 0
        held.append(batch)
        count += len(batch)
    yield pa.Table.from_batches(held, schema)


def collect_table(frame: DataFrame) -> pa.Table:
    """For what has a row for each user, item or edge; never for ratings."""
    schema = arrow_schema(frame.sparkSession, frame.schema)
    batches = frame._collect_as_arrow()  # type: ignore[operator]
    return pa.Table.from_batches(batches) if batches else schema.empty_table()


def frame_of(
    spark: SparkSession,
    blocks: SparkBlocks[T],
    tables: Callable[[T, Any], Iterable[pa.Table]],
    schema: StructType,
    shared: Any = None,
) -> DataFrame:
    """The rows of the tables that each block gives. Their columns are cast to `schema`, by position."""
    wanted = arrow_schema(spark, schema)

    def encoded(block: T, shared: Any) -> Iterator[tuple[bytes]]:
        for table in tables(block, shared):
            yield from _messages(table.combine_chunks().rename_columns(wanted.names).cast(wanted))

    return _decoded(spark, blocks.detached().map(encoded, shared).rdd.flatMap(lambda pair: pair[1]), schema)


def frame_from_table(spark: SparkSession, table: pa.Table) -> DataFrame:
    """A table on the driver as a DataFrame."""
    schema = from_arrow_schema(table.schema)
    messages = list(_messages(table.cast(arrow_schema(spark, schema))))
    partitions = max(len(messages) // 8, min(len(messages), cores(spark)), 1)
    return _decoded(spark, spark.sparkContext.parallelize(messages, partitions), schema)


def _messages(table: pa.Table) -> Iterator[tuple[bytes]]:
    for batch in table.to_batches(_BATCH_ROWS):
        yield (batch.serialize().to_pybytes(),)


def _decoded(spark: SparkSession, messages: RDD, schema: StructType) -> DataFrame:
    wanted = arrow_schema(spark, schema)

    def decode(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        prepare_worker()
        for batch in batches:
            for message in batch.column(0):
                yield pa.ipc.read_record_batch(message.as_buffer(), wanted)

    return spark.createDataFrame(messages, "message binary", verifySchema=False).mapInArrow(decode, schema)
