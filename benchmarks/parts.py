"""Every feature through Python, in one warm session, with its time split into parts.

python -m benchmarks.parts [--sets filmtrust 10m] [--features train score] [--without compare]

The driver's stack, sampled, tells the steps apart. While it waits for Spark's other jobs, kernels are the time
inside the blocks' functions, shared among the cores; overhead is an empty pass for each pass; traffic is the rest.
"""

import argparse
import gc
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from traceback import walk_stack
from types import FrameType
from typing import Any
from unittest.mock import patch

from py4j import java_gateway
from pyspark import Accumulator
from pyspark.sql import SparkSession

from benchmarks.data import paths
from benchmarks.features import FEATURES, PAPERS, Case, add_choices, chosen
from benchmarks.timing import heading, row, seconds, watched
from socialrec_spark import local_session
from socialrec_spark.data import blocks, changes, edges, files, ingest, survey
from socialrec_spark.engine.frames import Tables, cores
from socialrec_spark.engine.spark_blocks import SparkBlocks
from socialrec_spark.evaluation import als
from socialrec_spark.evaluation.fitting import run_trial
from socialrec_spark.evaluation.trials import Trials
from socialrec_spark.graph import walks, word2vec
from socialrec_spark.ml.persistence import Stored, _Reader

PARTS = ("reading", "indexing", "blocks", "kernels", "traffic", "overhead", "MLlib", "driver", "saving")
# The first step with one of its modules or functions on the stack has the time.
_STEPS = {
    "MLlib": {walks, word2vec, als},
    "saving": {Stored.write_to.__code__},
    "reading": {_Reader.load.__code__, survey, edges.read_edges.__code__, files},
    "blocks": {blocks, changes._renumbered.__code__},
    "indexing": {ingest, changes, edges},
    "waiting": {java_gateway, SparkBlocks.reduce.__code__, Trials._outcomes.__code__},
}


def step_of(frame: FrameType) -> str:
    running = {
        place
        for each, _ in walk_stack(frame)
        for place in (each.f_code, sys.modules.get(each.f_globals.get("__name__")))
    }
    # A trial's graph, embeddings and global steps are the driver's work, though they run inside the runner.
    if running & {run_trial.__code__, Trials._data_for.__code__}:
        running.discard(Trials._outcomes.__code__)
    return next((step for step, places in _STEPS.items() if places & running), "driver")


@contextmanager
def sampled_steps() -> Iterator[Counter[str]]:
    steps, done, main = Counter[str](), threading.Event(), threading.get_ident()

    def sample() -> None:
        last = time.perf_counter()
        while not done.wait(0.01):
            now = time.perf_counter()
            steps[step_of(sys._current_frames()[main])] += now - last
            last = now

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        yield steps
    finally:
        done.set()
        sampler.join()


def timed(function: Callable[[Any, Any], Any], total: Accumulator) -> Callable[[Any, Any], Any]:
    def lazily(pieces: Iterator[Any]) -> Iterator[Any]:
        while (piece := call(next, pieces, None)) is not None:
            yield piece

    def call(work: Callable[..., Any], *arguments: Any) -> Any:
        started = time.perf_counter()
        result = work(*arguments)
        total.add(time.perf_counter() - started)
        return lazily(result) if isinstance(result, Iterator) else result

    return lambda block, shared: call(function, block, shared)


def split(spark: SparkSession, work: Callable[[], Any], empty_pass: float) -> Counter[str]:
    inside, calls = spark.sparkContext.accumulator(0.0), Counter[str]()

    def recording(method: Callable[..., Any]) -> Callable[..., Any]:
        def recorded(self: SparkBlocks, function: Any, *others: Any, **named: Any) -> Any:
            if step_of(sys._getframe()) in ("waiting", "driver"):
                function = timed(function, inside)
                calls[method.__name__] += 1
            return method(self, function, *others, **named)

        return recorded

    methods = {name: recording(getattr(SparkBlocks, name)) for name in ("reduce", "map")}
    with patch.multiple(SparkBlocks, **methods), sampled_steps() as parts:
        work()
    waiting = parts.pop("waiting", 0.0)
    parts["kernels"] = min(inside.value / cores(spark), waiting)
    parts["overhead"] = min(calls["reduce"] * empty_pass, waiting - parts["kernels"])
    parts["traffic"] = waiting - parts["kernels"] - parts["overhead"]
    return parts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_choices(parser)
    arguments = parser.parse_args()
    spark = local_session()
    paths(spark, "filmtrust")
    with tempfile.TemporaryDirectory() as out:  # warms the JVM and the workers
        for name in ("train-spmf", "train", "score", "recommend", "analyze"):
            FEATURES[name].call(Case("filmtrust", out))
    empty = Tables(spark.range(0, 2, 1, cores(spark))).map(lambda *_: 0).cache()
    empty_pass = seconds(lambda: empty.sum(lambda *_: {"none": 0}), 9)
    heading("data", "feature", "Python, s", *PARTS, "peak GiB")
    for data in arguments.sets:
        if data != PAPERS:
            paths(spark, data)
        with tempfile.TemporaryDirectory() as out:
            for name, feature in chosen(arguments, data).items():
                if feature.call:
                    gc.collect()
                    with watched() as usage:
                        parts = split(spark, partial(feature.call, Case(data, out)), empty_pass)
                    row(data, name, usage.seconds, *(float(parts[part]) for part in PARTS), usage.peak["all"])


if __name__ == "__main__":
    main()
