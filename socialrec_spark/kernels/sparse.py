"""Compressed sparse rows: the one layout of ratings and of the graph."""

from typing import NamedTuple

import numpy as np
import scipy.sparse

from socialrec_spark.kernels.jit import Array


class Csr(NamedTuple):
    """Row r holds columns indices[indptr[r]:indptr[r + 1]], ascending, and their values."""

    indptr: Array  # (rows + 1,) int64
    indices: Array  # (entries,) int32
    values: Array  # (entries,) float32

    @property
    def rows(self) -> int:
        return len(self.indptr) - 1

    @property
    def entries(self) -> int:
        return len(self.indices)

    def lengths(self) -> Array:
        return np.diff(self.indptr)

    def row_of_entries(self) -> Array:
        return np.repeat(np.arange(self.rows, dtype=np.int32), self.lengths())

    def to_scipy(self, columns: int) -> scipy.sparse.csr_array:
        return scipy.sparse.csr_array((self.values, self.indices, self.indptr), shape=(self.rows, columns))


def from_scipy(matrix: scipy.sparse.sparray) -> Csr:
    rows = scipy.sparse.csr_array(matrix)
    rows.sort_indices()
    return Csr(rows.indptr.astype(np.int64), rows.indices.astype(np.int32), rows.data.astype(np.float32))
