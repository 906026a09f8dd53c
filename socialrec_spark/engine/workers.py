"""Settings of a Python worker's process that make its tasks quicker."""

import ctypes
import gc
import os
import platform
import sys
from functools import cache
from zipimport import zipimporter

from pyspark import TaskContext
from threadpoolctl import threadpool_limits

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def prepare_worker() -> None:
    """Called at the start of each task."""
    _limit_threads()
    _keep_freed_memory()
    # Spark runs a full collection after every task, which takes 50 ms with numba and pyarrow loaded.
    if len(gc.get_objects()) > 20_000:
        gc.collect()
        gc.freeze()
    # Before 4.2, Spark has every zipped package's directory read again for each task: 150 ms or more.
    for importer in sys.path_importer_cache.values():
        if isinstance(importer, zipimporter):
            importer.invalidate_caches = _nothing  # type: ignore[method-assign]


@cache
def _keep_freed_memory() -> None:
    """Each round frees and allocates the same arrays. By default glibc hands them back, and faults them in again."""
    if platform.libc_ver()[0] == "glibc":
        for option, size in {_M_MMAP_THRESHOLD: 2**25, _M_TRIM_THRESHOLD: 2**28}.items():
            ctypes.CDLL(None).mallopt(option, size)


def _nothing() -> None:
    pass


@cache
def _limit_threads() -> None:
    import pyarrow

    task = TaskContext.get()
    cpus = max(int(task.cpus()), 1) if task else 1
    threadpool_limits(cpus)
    # That reaches only the libraries loaded so far, and scipy brings its own BLAS.
    os.environ.update({f"{library}_NUM_THREADS": str(cpus) for library in ("OMP", "OPENBLAS", "MKL")})
    pyarrow.set_cpu_count(cpus)
