"""The parts of a pass over an RDD of blocks: send values, run the tasks, and merge their results in order."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import reduce
from typing import Any, TypeVar

from pyspark import RDD, SparkContext

from socialrec_spark.engine import scratch
from socialrec_spark.engine.parcels import in_broadcast, in_folder
from socialrec_spark.engine.transport import ArraySerializer
from socialrec_spark.engine.workers import prepare_worker

T = TypeVar("T")
U = TypeVar("U")

FAN_IN = 8  # most partial results that one process merges


def in_tasks(
    rdd: RDD,
    function: Callable[[int, Iterable[Any]], Iterable[Any]],
    keeps_numbers: bool = True,
    folder: str | None = None,
) -> RDD:
    def task(partition: int, values: Iterable[Any]) -> Iterable[Any]:
        prepare_worker()
        return function(partition, values)

    mapped = rdd.mapPartitionsWithIndex(task, preservesPartitioning=keeps_numbers)
    mapped._jrdd_deserializer = ArraySerializer(folder)
    return mapped


@contextmanager
def sending(context: SparkContext) -> Iterator[tuple[Callable[[Any], Any], str | None]]:
    """How to send a value to the tasks of one pass, and the folder for their results."""
    folder, broadcasts = scratch.new_folder(context), []

    def send(value: Any) -> Any:
        value, broadcast = (in_folder(value, folder), None) if folder else in_broadcast(value, context)
        broadcasts.append(broadcast)
        return value

    try:
        yield send, folder
    finally:
        scratch.remove(folder)
        for broadcast in filter(None, broadcasts):
            broadcast.destroy()


def task_results(
    rdd: RDD,
    function: Callable[[T, Any], U],
    merge: Callable[[U, U], U],
    shared: Any,
    folder: str | None = None,
    most: int = FAN_IN,
) -> RDD:
    """(number, result) in at most `most` partitions, merged on the executors."""

    def local(partition: int, blocks: Iterable[tuple[int, T]]) -> Iterator[tuple[int, U]]:
        yield partition, reduce(merge, (function(block, shared) for _, block in blocks))

    def merged(partition: int, results: Iterable[tuple[int, tuple[int, U]]]) -> Iterator[tuple[int, U]]:
        yield partition, reduce(merge, in_order(result for _, result in results))

    results = in_tasks(rdd, local, folder=folder)
    while (partitions := results.getNumPartitions()) > most:
        keyed = results.map(lambda result: (result[0] // FAN_IN, in_folder(result, folder)))
        results = in_tasks(keyed.partitionBy(-(-partitions // FAN_IN), itself), merged, folder=folder)
    return results


def merged_on_driver(results: RDD, merge: Callable[[U, U], U]) -> U:
    parts = [part for _, part in reversed(results.collect())]
    return reduce(merge, (parts.pop() for _ in range(len(parts))))  # each is freed once it is merged


def merge_groups(partitions: int) -> list[range]:
    """For each result that reaches the driver, the partitions that are merged into it."""
    size = 1
    while size * FAN_IN < partitions:
        size *= FAN_IN
    return [range(partitions)[start : start + size] for start in range(0, partitions, size)]


def only_partitions(rdd: RDD, partitions: range) -> RDD:
    jvm: Any = rdd.context._jvm
    is_kept = jvm.PythonUtils.toSeq(list(partitions)).toSet()  # a Scala set is also a function
    pruned = jvm.org.apache.spark.rdd.PartitionPruningRDD.create(rdd._jrdd.rdd(), is_kept)
    return RDD(pruned.toJavaRDD(), rdd.context, rdd._jrdd_deserializer)


def itself(partition: int) -> int:
    return partition


def in_order(numbered: Iterable[tuple[int, U]]) -> list[U]:
    return [value for _, value in sorted(numbered, key=lambda pair: pair[0])]
