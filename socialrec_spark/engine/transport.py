"""How arrays cross between the JVM and Python workers."""

import ctypes
import gc
import os
import pickle
import platform
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any, BinaryIO
from zipimport import zipimporter

import numpy as np
from pyspark import TaskContext
from pyspark.serializers import Serializer, SpecialLengths, read_int, write_int
from threadpoolctl import threadpool_limits

from socialrec_spark.engine.parcels import Packed, in_folder

_FRAME_BYTES = 2**22  # the JVM streams frames of this size twice as fast as whole blocks
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


class ArraySerializer(Serializer):
    """Each value is a small header and then its arrays' bytes, read straight into their final place.

    Spark's own serializer copies every array twice more, and cannot frame a value above 2 GB.
    """

    def __init__(self, folder: str | None = None) -> None:
        self.folder = folder  # if given, large values go there as parcels

    def __eq__(self, other: object) -> bool:
        """Each reads what any other wrote. If they were unequal, a union would write every value again."""
        return isinstance(other, ArraySerializer)

    __hash__ = Serializer.__hash__

    def dump_stream(self, iterator: Iterable[Any], stream: BinaryIO) -> None:
        for value in iterator:
            skeleton, buffers = Packed.of(in_folder(value, self.folder))
            parts = [memoryview(skeleton), *buffers]
            for part in [memoryview(np.array([len(part) for part in parts], np.int64).tobytes()), *parts]:
                for start in range(0, len(part), _FRAME_BYTES):
                    frame = part[start : start + _FRAME_BYTES]
                    write_int(len(frame), stream)
                    stream.write(frame)

    def load_stream(self, stream: Any) -> Iterator[Any]:
        while True:
            try:
                length = read_int(stream)
            except EOFError:
                return
            if length == SpecialLengths.END_OF_DATA_SECTION:
                return
            yield _read_value(stream, np.frombuffer(stream.read(length), np.int64))


def _read_value(stream: Any, sizes: Iterable[int]) -> Any:
    parts = [np.empty(size, np.uint8) for size in sizes]
    for part in parts:
        for start in range(0, len(part), _FRAME_BYTES):
            if read_int(stream) != stream.readinto(part[start : start + _FRAME_BYTES]):
                raise OSError("the stream from Spark ended inside an array")
    return pickle.loads(parts[0].data, buffers=parts[1:])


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
