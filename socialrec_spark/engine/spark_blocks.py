"""Blocks as an RDD of (number, block). A partition holds consecutive blocks, in order.

Blocks never change during a fit and all state is on the driver. So a round's plan is always one step deep,
and a lost executor costs only the time to rebuild its blocks.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from typing import Any, TypeVar

from pyspark import RDD, Broadcast, StorageLevel

from socialrec_spark.core.backend import Blocks, Mail
from socialrec_spark.engine.transport import ArraySerializer, prepare_worker

T = TypeVar("T")
U = TypeVar("U")

FAN_IN = 8  # most partial results that one process merges


class SparkBlocks(Blocks[T]):
    def __init__(self, rdd: RDD, count: int, tasks: int, shared: Broadcast | None = None) -> None:
        """Blocks that are shuffled from these get at most `tasks` partitions."""
        self.rdd, self.count, self.tasks = rdd, count, tasks
        self._shared = shared
        self._derived: list[SparkBlocks[Any]] = []
        self._is_released = False

    def reduce(self, function: Callable[[T, Any], U], merge: Callable[[U, U], U], shared: Any = None) -> U:
        broadcast = self._broadcast(shared)

        def local(partition: int, blocks: Iterable[tuple[int, T]]) -> Iterator[tuple[int, U]]:
            yield partition, reduce(merge, (function(block, _value(broadcast)) for _, block in blocks))

        def merged(partition: int, results: Iterable[tuple[int, tuple[int, U]]]) -> Iterator[tuple[int, U]]:
            yield partition, reduce(merge, _in_order(result for _, result in results))

        try:
            results = in_tasks(self.rdd, local, broadcast)
            while (partitions := results.getNumPartitions()) > FAN_IN:
                keyed = results.map(lambda result: (result[0] // FAN_IN, result))
                results = in_tasks(keyed.partitionBy(-(-partitions // FAN_IN), _itself), merged)
            parts = _in_order(results.collect())[::-1]
            return reduce(merge, (parts.pop() for _ in range(len(parts))))  # each is freed once it is merged
        finally:
            if broadcast:
                broadcast.destroy()

    def map(self, function: Callable[[T, Any], U], shared: Any = None) -> "SparkBlocks[U]":
        broadcast = self._broadcast(shared)

        def mapped(_: int, blocks: Iterable[tuple[int, T]]) -> Iterator[tuple[int, U]]:
            return ((number, function(block, _value(broadcast))) for number, block in blocks)

        return self._derive(in_tasks(self.rdd, mapped, broadcast), self.count, broadcast)

    def shuffle(
        self, send: Callable[[T, Any], Iterable[tuple[int, Any]]], count: int, shared: Any = None
    ) -> "SparkBlocks[Mail]":
        broadcast, partitions = self._broadcast(shared), min(count, self.tasks)

        def post(_: int, blocks: Iterable[tuple[int, T]]) -> Iterator[tuple[int, tuple[int, int, Any]]]:
            for sender, block in blocks:
                for number, piece in send(block, _value(broadcast)):
                    yield number * partitions // count, (number, sender, piece)

        def deliver(partition: int, letters: Iterable[tuple[int, Any]]) -> Iterator[tuple[int, Mail]]:
            boxes = defaultdict(list)
            for _, (number, sender, piece) in letters:
                boxes[number].append((sender, piece))
            for number in range(count):
                if number * partitions // count == partition:
                    yield number, Mail(number, _in_order(boxes.pop(number, [])))

        letters = in_tasks(self.rdd, post, broadcast, keeps_numbers=False).partitionBy(partitions, _itself)
        return self._derive(in_tasks(letters, deliver), count, broadcast)

    def zip(self, other: Blocks[U]) -> "SparkBlocks[tuple[T, U]]":
        assert isinstance(other, SparkBlocks) and other.count == self.count

        def paired(_: int, blocks: Iterable[tuple[int, Any]]) -> Iterator[tuple[int, tuple[T, U]]]:
            waiting: dict[int, U] = {}
            for number, block in blocks:
                if number in waiting:
                    yield number, (block, waiting.pop(number))
                else:
                    waiting[number] = block

        # A union of RDDs with one partitioner joins their partitions pairwise, and moves no data.
        both = other.rdd.union(self.rdd)
        assert both.getNumPartitions() == self.rdd.getNumPartitions()
        zipped = self._derive(in_tasks(both, paired), self.count, None)
        other._derived.append(zipped)
        return zipped

    def cache(self) -> "SparkBlocks[T]":
        self.rdd.persist(StorageLevel.MEMORY_AND_DISK)
        return self

    def uncache(self) -> None:
        """Free the executors' memory. The blocks can still be used, and are then made again."""
        if self.rdd.is_cached:
            self.rdd.unpersist()
        if self._shared:
            self._shared.unpersist()

    def release(self) -> None:
        if not self._is_released:
            self._is_released = True
            self.release_derived()
            self.uncache()
            if self._shared:
                self._shared.destroy()

    def release_derived(self, keep: Blocks[Any] | None = None) -> None:
        for blocks in self._derived:
            if keep is None or not blocks._leads_to(keep):
                blocks.release()
        self._derived = [blocks for blocks in self._derived if not blocks._is_released]

    def detached(self) -> "SparkBlocks[T]":
        """The same blocks, for results that outlive the call. Spark's cleaner frees what is made from them."""
        return SparkBlocks(self.rdd, self.count, self.tasks)

    def _leads_to(self, blocks: Blocks[Any]) -> bool:
        return self is blocks or any(derived._leads_to(blocks) for derived in self._derived)

    def _broadcast(self, shared: Any) -> Broadcast | None:
        return None if shared is None else self.rdd.context.broadcast(shared)

    def _derive(self, rdd: RDD, count: int, shared: Broadcast | None) -> "SparkBlocks[Any]":
        self._derived.append(SparkBlocks(rdd, count, self.tasks, shared))
        return self._derived[-1]


def on_spark(blocks: Blocks[T]) -> SparkBlocks[T]:
    assert isinstance(blocks, SparkBlocks)
    return blocks


def in_tasks(
    rdd: RDD,
    function: Callable[[int, Iterable[Any]], Iterable[Any]],
    broadcast: Broadcast | None = None,
    keeps_numbers: bool = True,
) -> RDD:
    def task(partition: int, values: Iterable[Any]) -> Iterator[Any]:
        prepare_worker()
        yield from function(partition, values)
        # Otherwise every idle worker keeps a copy of the state. It is read from its file again if need be.
        if hasattr(broadcast, "_path"):
            vars(broadcast).pop("_value", None)

    mapped = rdd.mapPartitionsWithIndex(task, preservesPartitioning=keeps_numbers)
    mapped._jrdd_deserializer = ArraySerializer()
    return mapped


def _value(broadcast: Broadcast | None) -> Any:
    return broadcast.value if broadcast else None


def _itself(partition: int) -> int:
    return partition


def _in_order(numbered: Iterable[tuple[int, U]]) -> list[U]:
    return [value for _, value in sorted(numbered, key=lambda pair: pair[0])]
