"""Spark's worker daemon with the slow imports done before it forks, for `spark.python.daemon.module`.

Each worker otherwise spends two seconds on them, and a fit uses up to three workers for each core.
"""

import gc

import numpy as np
import pandas  # noqa: F401  (pyarrow imports it on first use)
from pyspark.daemon import manager

from socialrec_spark.data import blocks  # noqa: F401
from socialrec_spark.engine import predictions  # noqa: F401
from socialrec_spark.kernels.sparse import group

if __name__ == "__main__":
    group(np.zeros(1, np.int32), 1)  # numba sets itself up at its first call
    gc.freeze()
    manager()
