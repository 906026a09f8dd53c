"""The job that test_cluster.py submits. It fits with and without faults, and writes what it saw as JSON."""

import json
import os
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil
from pyspark import TaskContext
from pyspark.sql import SparkSession
from threadpoolctl import threadpool_info

import socialrec_spark
from socialrec_spark import SPMF, GraphEmbedding, SPMFPlus, generate, load_model
from socialrec_spark.algorithms.spmf import model as spmf
from socialrec_spark.core.training import train
from socialrec_spark.engine import parcels, spark_blocks

folder = Path(sys.argv[1])
parcels.WORTH_A_FILE = spark_blocks.WORTH_A_SHARE = 1  # so that this small state travels as a large one does


@dataclass(frozen=True, kw_only=True)
class Unlucky(spmf.SPMF):
    def local_step(self, block, now):
        task = TaskContext.get()
        fault = folder / f"fault-{now.number}"
        if now.number in (2, 3) and task.partitionId() == 1 and not fault.exists():
            fault.touch()
            if now.number == 2:
                raise OSError("a task fails")
            next(parent for parent in psutil.Process().parents() if parent.name() == "java").kill()
        return super().local_step(block, now)


def worker_facts(block, _):
    return [(os.getpid(), socialrec_spark.__file__, max(pool["num_threads"] for pool in threadpool_info()))]


spark = SparkSession.builder.getOrCreate()
ratings, trust = generate(spark, users=300, items=100, ratings=4000, edges=900)
model = SPMF(trust=trust, maxIter=5, numBlocks=4).fit(ratings)
data = model.fitted.indexed.data
workers = data.blocks.reduce(worker_facts, list.__add__)
unlucky = train(Unlucky(max_iter=5), data).state

SPMFPlus(trust=trust, maxIter=2, numBlocks=2).fit(ratings).save(str(folder / "model"))
seen = {
    "workers": workers,
    "same": all(np.array_equal(values, unlucky[name]) for name, values in model.fitted.state.items()),
    "lists": load_model(str(folder / "model"))
    .recommendForAllUsers(3)
    .where("size(recommendations) = 3")
    .count(),
    "users": data.users,
    "vectors": GraphEmbedding(dimensions=4, walksPerUser=2, walkLength=3).transform(trust).count(),
}
(folder / "seen.json").write_text(json.dumps(seen))
