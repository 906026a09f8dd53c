"""Estimate what a fit needs, and refuse at once one that cannot fit. docs/operations.md has the formulas."""

from dataclasses import dataclass
from pathlib import Path

import psutil
from pyspark.sql import SparkSession

from socialrec_spark.engine import scratch
from socialrec_spark.engine.frames import cores, task_count
from socialrec_spark.engine.tasks import FAN_IN
from socialrec_spark.errors import InputError
from socialrec_spark.kernels.gaussians import packed_size

MOST_ROWS = 2**31 - 1  # users, items, edges, and ratings in a block are numbered in 32 bits
_MEMORY_LIMIT = Path("/sys/fs/cgroup/memory.max")


@dataclass(frozen=True)
class Size:
    users: int
    items: int
    ratings: int
    edges: int
    rank: int
    blocks: int
    other_factors: int = 0  # further numbers that the model keeps for each user and item

    @property
    def sums_bytes(self) -> int:
        """One row of statistics."""
        return 4 * (self.rank + 1 + packed_size(self.rank + 1))

    @property
    def state_bytes(self) -> int:
        return (
            4 * (self.rank + self.other_factors + 5) * (self.users + self.items)
            + self.sums_bytes * min(self.users, self.items)
            + 4 * self.edges
        )

    def result_bytes(self, tasks: int) -> int:
        """What the driver receives in a round."""
        results = min(tasks, self.blocks, FAN_IN)
        return self.state_bytes + (results - 1) * self.sums_bytes * min(self.users, self.items)

    def driver_bytes(self, tasks: int) -> int:
        return 2 * self.state_bytes + self.result_bytes(tasks) + 16 * self.edges

    @property
    def task_bytes(self) -> int:
        """Users are solved a few at a time, but a block's items all at once."""
        own_items = self.items // self.blocks if self.items > self.users else 0
        tables = self.sums_bytes * (3 * own_items + 2 * min(self.users, self.items))
        return self.state_bytes + tables + 40 * self.ratings // self.blocks


def check_memory(spark: SparkSession, size: Size) -> None:
    if max(size.users, size.items, size.edges) > MOST_ROWS:
        raise InputError(f"users, items and edges may each number at most {MOST_ROWS:,}")
    if size.ratings // size.blocks > MOST_ROWS // 8:
        raise InputError(f"{size.ratings:,} ratings are too many for {size.blocks} block(s): raise numBlocks")
    master, tasks = str(spark.sparkContext.master), task_count(spark, size.ratings)
    shares_files = scratch.is_available(spark.sparkContext)
    if not shares_files:
        _check_driver_jvm(spark, size.state_bytes, size.result_bytes(tasks))
    needed = size.driver_bytes(tasks)
    if master.startswith("local"):
        mapped = size.state_bytes if shares_files else 0  # one copy serves every task
        needed += (size.task_bytes - mapped) * min(cores(spark), size.blocks)
    _require(
        needed,
        _machine_bytes(),
        "Python on the driver's machine",
        "lower rank, raise numBlocks or use a larger machine",
    )
    per_executor = size.task_bytes * max(
        int(_setting(spark, "spark.executor.cores", "1")) // int(_setting(spark, "spark.task.cpus", "1")), 1
    )
    limit, name = _bytes(spark, "spark.executor.pyspark.memory", "0", "m"), "spark.executor.pyspark.memory"
    if not limit and master.startswith(("yarn", "k8s")):
        share = float(
            _setting(spark, "spark.executor.memoryOverheadFactor", "0.1" if master == "yarn" else "0.4")
        )
        default = max(int(share * _bytes(spark, "spark.executor.memory", "1g", "m")) // 2**20, 384)
        limit, name = (
            _bytes(spark, "spark.executor.memoryOverhead", str(default), "m"),
            "spark.executor.memoryOverhead",
        )
    _require(per_executor, limit, "Python on each executor", f"raise {name} or numBlocks")


def _check_driver_jvm(spark: SparkSession, state: int, results: int) -> None:
    most = _bytes(spark, "spark.driver.maxResultSize", "1g")
    _require(results, most, "a round's results", "raise spark.driver.maxResultSize")
    heap = spark._jvm.Runtime.getRuntime().maxMemory()  # type: ignore[union-attr]
    _require(results + state, heap, "the driver's JVM", "raise spark.driver.memory")


def _require(needed: int, limit: int, what: str, remedy: str) -> None:
    if 0 < limit < needed:  # 0 is no limit
        raise InputError(
            f"this fit needs about {needed / 2**20:,.0f} MiB for {what}, which has "
            f"{limit / 2**20:,.0f} MiB: {remedy}"
        )


def _setting(spark: SparkSession, name: str, default: str) -> str:
    return spark.sparkContext.getConf().get(name, default)


def _bytes(spark: SparkSession, name: str, default: str, unit: str = "b") -> int:
    value = _setting(spark, name, default)
    parse = spark._jvm.org.apache.spark.network.util.JavaUtils.byteStringAsBytes  # type: ignore[union-attr]
    return parse(value + unit if value.isdigit() else value)


def _machine_bytes() -> int:
    container = _MEMORY_LIMIT.read_text().strip() if _MEMORY_LIMIT.exists() else "max"
    return min(psutil.virtual_memory().total, int(container) if container.isdigit() else 2**63)
