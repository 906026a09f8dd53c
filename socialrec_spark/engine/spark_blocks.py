"""Blocks as an RDD of (number, block). A partition holds consecutive blocks, in order.

Blocks never change during a fit and all state is on the driver. So a round's plan is always one step deep,
and a lost executor costs only the time to rebuild its blocks.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from typing import Any, TypeVar

from pyspark import RDD, Broadcast, StorageLevel

from socialrec_spark.core.backend import Blocks, Mail, Send
from socialrec_spark.engine import scratch
from socialrec_spark.engine.parcels import in_broadcast, in_folder
from socialrec_spark.engine.transport import ArraySerializer
from socialrec_spark.engine.workers import prepare_worker

T = TypeVar("T")
U = TypeVar("U")

FAN_IN = 8  # most partial results that one process merges


class SparkBlocks(Blocks[T]):
    def __init__(self, rdd: RDD, count: int, tasks: int) -> None:
        """Blocks that are shuffled from these get at most `tasks` partitions."""
        self.rdd, self.count, self.tasks = rdd, count, tasks
        self._shared: Broadcast | None = None
        self._letters: str | None = None  # folders of parcels: the shuffle's, and the cache's
        self._cached: str | None = None
        self._derived: list[SparkBlocks[Any]] = []
        self._is_released = False

    def reduce(self, function: Callable[[T, Any], U], merge: Callable[[U, U], U], shared: Any = None) -> U:
        folder = scratch.new_folder(self.rdd.context)
        shared, broadcast = (
            (in_folder(shared, folder), None) if folder else in_broadcast(shared, self.rdd.context)
        )

        def local(partition: int, blocks: Iterable[tuple[int, T]]) -> Iterator[tuple[int, U]]:
            yield partition, reduce(merge, (function(block, shared) for _, block in blocks))

        def merged(partition: int, results: Iterable[tuple[int, tuple[int, U]]]) -> Iterator[tuple[int, U]]:
            yield partition, reduce(merge, _in_order(result for _, result in results))

        try:
            results = in_tasks(self.rdd, local, folder=folder)
            while (partitions := results.getNumPartitions()) > FAN_IN:
                keyed = results.map(lambda result: (result[0] // FAN_IN, in_folder(result, folder)))
                results = in_tasks(
                    keyed.partitionBy(-(-partitions // FAN_IN), _itself), merged, folder=folder
                )
            parts = _in_order(results.collect())[::-1]
            return reduce(merge, (parts.pop() for _ in range(len(parts))))  # each is freed once it is merged
        finally:
            scratch.remove(folder)
            if broadcast:
                broadcast.destroy()

    def map(self, function: Callable[[T, Any], U], shared: Any = None) -> "SparkBlocks[U]":
        shared, broadcast = in_broadcast(shared, self.rdd.context)

        def mapped(_: int, blocks: Iterable[tuple[int, T]]) -> Iterator[tuple[int, U]]:
            return ((number, function(block, shared)) for number, block in blocks)

        return self._derive(in_tasks(self.rdd, mapped), self.count, self.tasks, broadcast)

    def shuffle(
        self, send: Send[T], count: int, shared: Any = None, tasks: int | None = None
    ) -> "SparkBlocks[Mail]":
        shared, broadcast = in_broadcast(shared, self.rdd.context)
        tasks, folder = tasks or self.tasks, scratch.new_folder(self.rdd.context)
        partitions = min(count, tasks)

        def post(_: int, blocks: Iterable[tuple[int, T]]) -> Iterator[tuple[int, tuple[int, int, Any]]]:
            for sender, block in blocks:
                for number, piece in send(block, shared):
                    yield number * partitions // count, (number, sender, in_folder(piece, folder))

        def deliver(partition: int, letters: Iterable[tuple[int, Any]]) -> Iterator[tuple[int, Mail]]:
            boxes = defaultdict(list)
            for _, (number, sender, piece) in letters:
                boxes[number].append((sender, piece))
            for number in range(count):
                if number * partitions // count == partition:
                    yield number, Mail(number, _in_order(boxes.pop(number, [])))

        letters = in_tasks(self.rdd, post, keeps_numbers=False).partitionBy(partitions, _itself)
        scratch.keep_for(folder, letters)
        mail = self._derive(in_tasks(letters, deliver), count, tasks, broadcast)
        mail._letters = folder
        return mail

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
        zipped = self._derive(in_tasks(both, paired), self.count, self.tasks)
        other._derived.append(zipped)
        return zipped

    def cache(self) -> "SparkBlocks[T]":
        self._cached = scratch.new_folder(self.rdd.context)
        self.rdd._jrdd_deserializer = ArraySerializer(self._cached)
        self.rdd.persist(StorageLevel.MEMORY_AND_DISK)
        scratch.keep_for(self._cached, self.rdd)
        return self

    def uncache(self) -> None:
        if self.rdd.is_cached:
            self.rdd.unpersist(blocking=self._cached is not None)
            scratch.remove(self._cached)
        if self._shared:
            self._shared.unpersist()

    def release(self) -> None:
        if not self._is_released:
            self._is_released = True
            self.release_derived()
            self.uncache()
            scratch.remove(self._letters)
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

    def _derive(
        self, rdd: RDD, count: int, tasks: int, shared: Broadcast | None = None
    ) -> "SparkBlocks[Any]":
        derived: SparkBlocks[Any] = SparkBlocks(rdd, count, tasks)
        derived._shared = shared
        self._derived.append(derived)
        return derived


def on_spark(blocks: Blocks[T]) -> SparkBlocks[T]:
    assert isinstance(blocks, SparkBlocks)
    return blocks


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


def _itself(partition: int) -> int:
    return partition


def _in_order(numbered: Iterable[tuple[int, U]]) -> list[U]:
    return [value for _, value in sorted(numbered, key=lambda pair: pair[0])]
