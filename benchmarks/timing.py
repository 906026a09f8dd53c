"""Time, peak memory, and the bytes that a pass moves."""

import os
import pickle
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any
from unittest.mock import patch

import psutil
from pyspark.sql import DataFrame

from socialrec_spark.engine.spark_blocks import SparkBlocks


def seconds(work: Callable[[], Any], repeats: int = 1) -> float:
    """The quickest of some runs."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def drain(frame: DataFrame) -> None:
    """Compute every column of every row, and keep none."""
    frame.write.format("noop").mode("overwrite").save()


def row(*cells: Any) -> None:
    print(
        "| " + " | ".join(f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells) + " |",
        flush=True,
    )


def heading(*titles: str) -> None:
    print()
    row(*titles)
    print("|---" * len(titles) + "|")


@dataclass
class Usage:
    seconds: float = 0.0
    peak: Counter[str] = field(default_factory=Counter)  # GiB resident: driver, jvm, workers, all


@contextmanager
def watched() -> Iterator[Usage]:
    usage, driver, done = Usage(), psutil.Process(), threading.Event()

    def watch() -> None:
        while True:
            now: Counter[str] = Counter()
            for process in [driver, *driver.children(recursive=True)]:
                with suppress(psutil.Error):
                    kind = "driver" if process == driver else "jvm" if process.name() == "java" else "workers"
                    now[kind] += process.memory_info().rss / 2**30
            usage.peak |= now + Counter(all=now.total())
            if done.wait(0.5):
                return

    watcher, started = threading.Thread(target=watch), time.perf_counter()
    watcher.start()
    try:
        yield usage
    finally:
        usage.seconds = time.perf_counter() - started
        done.set()
        watcher.join()


@dataclass
class Pass:
    """One `Blocks.reduce`."""

    seconds: float
    sent: int  # bytes broadcast
    received: int  # bytes that reached the driver


@contextmanager
def passes() -> Iterator[list[Pass]]:
    """Record every pass over Spark blocks that is made meanwhile."""
    found, reduce, driver = [], SparkBlocks.reduce, os.getpid()

    def size(value: Any) -> int:
        buffers: list[pickle.PickleBuffer] = []
        return len(pickle.dumps(value, 5, buffer_callback=buffers.append)) + sum(
            buffer.raw().nbytes for buffer in buffers
        )

    def recorded(blocks: SparkBlocks, function: Any, merge: Any, shared: Any = None) -> Any:
        merged = []

        def weighed(left: Any, right: Any) -> Any:
            if os.getpid() == driver:
                merged.extend(map(size, [right] if merged else [left, right]))
            return merge(left, right)

        started = time.perf_counter()
        result = reduce(blocks, function, weighed, shared)
        found.append(Pass(time.perf_counter() - started, size(shared), sum(merged) or size(result)))
        return result

    with patch.object(SparkBlocks, "reduce", recorded):
        yield found
