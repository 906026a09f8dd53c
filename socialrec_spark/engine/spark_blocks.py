"""Blocks as an RDD of (number, block). A partition holds consecutive blocks, in order.

Blocks never change during a fit and all state is on the driver. So a round's plan is always one step deep,
and a lost executor costs only the time to rebuild its blocks.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from math import ceil
from typing import Any, TypeVar

from pyspark import RDD, Broadcast, SparkContext, StorageLevel

from socialrec_spark.core.backend import Blocks, Mail, Send, Share
from socialrec_spark.core.statistics import State, Statistics, add, whole
from socialrec_spark.engine import scratch
from socialrec_spark.engine.parcels import Packed, in_broadcast, in_folder
from socialrec_spark.engine.tasks import (
    in_order,
    in_tasks,
    itself,
    merge_groups,
    merged_on_driver,
    only_partitions,
    sending,
    task_results,
)
from socialrec_spark.engine.transport import ArraySerializer

T = TypeVar("T")
U = TypeVar("U")

WORTH_A_SHARE = 2**22  # making a share takes the driver as long as an executor takes to fetch this many bytes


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
        with sending(self.rdd.context) as (send, folder):
            return merged_on_driver(task_results(self.rdd, function, merge, send(shared), folder), merge)

    def sum_in_shares(self, function: Callable[[T, Any], Statistics], shared: Any, share: Share) -> State:
        """A task fetches every broadcast that its RDD names, so each share has an RDD of its own."""
        context, partitions = self.rdd.context, self.rdd.getNumPartitions()
        groups = merge_groups(partitions)
        # Spark may give an executor any tasks, and so as many shares as tasks.
        spared = max(1 - ceil(partitions / _executors(context)) / len(groups), 0)
        if spared * sum(Packed.of(share(range(self.count))).sizes) < WORTH_A_SHARE * len(groups):
            return super().sum_in_shares(function, shared, share)
        with sending(context) as (send, _):
            shared, results = send(shared), []
            for group in groups:
                first, last = (_run_of(at, partitions, self.count) for at in (group[0], group[-1]))
                given = shared, send(share(range(first.start, last.stop)))
                results.append(task_results(only_partitions(self.rdd, group), function, add, given, most=1))
            return whole(merged_on_driver(context.union(results), add))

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
            for number in _run_of(partition, partitions, count):
                yield number, Mail(number, in_order(boxes.pop(number, [])))

        letters = in_tasks(self.rdd, post, keeps_numbers=False).partitionBy(partitions, itself)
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
        # The values are bytes already. At other levels the JVM would decompress and copy them in every round.
        self.rdd.persist(StorageLevel.MEMORY_AND_DISK_DESER)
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


def _executors(context: SparkContext) -> int:
    return max(context._jsc.sc().getExecutorMemoryStatus().size() - 1, 1)  # the driver is listed too


def _run_of(part: int, parts: int, count: int) -> range:
    """The numbers below `count` for which number * parts // count is `part`."""
    return range(-(-part * count // parts), -(-(part + 1) * count // parts))
