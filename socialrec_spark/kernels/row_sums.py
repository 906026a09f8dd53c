"""Gather and scatter over the pairs of a block: where nearly all training time goes.

Tables come from `lanes.zero_table`. A pair adds one table row to one output row. The first `weighted`
columns are multiplied by the pair's value less its table row's offset; the other columns are added as they are.
"""

import numpy as np

from socialrec_spark.kernels.jit import Array, inlined, kernel
from socialrec_spark.kernels.lanes import LANES, if_greater, load, prefetch, splat, store, total
from socialrec_spark.kernels.sparse import Csr

_AHEAD = 8  # pairs between asking for a row and using it: about one trip to memory


@kernel
def pair_dots(pairs: Csr, rows: Array, columns: Array) -> Array:
    """(entries,) dot products of rows[r] (R, W) with columns[c] (C, W)."""
    width = rows.shape[1]
    indices = pairs.indices
    out = np.empty(len(indices), np.float32)
    for row in range(len(pairs.indptr) - 1):
        for pair in range(pairs.indptr[row], pairs.indptr[row + 1]):
            prefetch(columns, indices[min(pair + 2 * _AHEAD, len(indices) - 1)] * width)
            out[pair] = _dot(rows, row * width, columns, indices[pair] * width, width)
    return out


@kernel
def dots(left: Array, left_rows: Array, right: Array, right_rows: Array) -> Array:
    """left[left_rows] · right[right_rows] for unordered pairs; -1 is a table's last row."""
    width = left.shape[1]
    out = np.empty(len(left_rows), np.float32)
    for pair in range(len(out)):
        first = left_rows[pair] if left_rows[pair] >= 0 else len(left) - 1
        second = right_rows[pair] if right_rows[pair] >= 0 else len(right) - 1
        out[pair] = _dot(left, first * width, right, second * width, width)
    return out


@inlined
def _dot(left: Array, left_at: int, right: Array, right_at: int, width: int) -> float:
    products = load(left, left_at) * load(right, right_at)
    for lane in range(LANES, width, LANES):
        products += load(left, left_at + lane) * load(right, right_at + lane)
    return total(products)


@kernel
def add_pairs(pairs: Csr, table: Array, offsets: Array, weighted: int, out: Array, by_row: bool) -> None:
    """With `by_row`, out[row] gains table[column] for each pair. Without, out[column] gains table[row]."""
    width = table.shape[1]
    is_weighted = (np.arange(width) < weighted).astype(np.float32)
    indices, values = pairs.indices, pairs.values
    visited_at_random = table if by_row else out
    for row in range(len(pairs.indptr) - 1):
        for pair in range(pairs.indptr[row], pairs.indptr[row + 1]):
            column = np.int64(indices[pair])
            source, target = (column, row) if by_row else (row, column)
            weight = splat(values[pair] - offsets[source])
            coming = indices[min(pair + _AHEAD, len(indices) - 1)] * width
            for lane in range(0, width, LANES):
                prefetch(visited_at_random, coming + lane)
                factor = if_greater(load(is_weighted, lane), 0.0, weight, 1.0)
                at = target * width + lane
                store(out, at, load(out, at) + factor * load(table, source * width + lane))


def multiply(matrix: Csr, table: Array, out: Array, transposed: bool = False) -> Array:
    """out += matrix @ table, or matrixᵀ @ table."""
    add_pairs(matrix, table, np.zeros(len(table), np.float32), table.shape[1], out, not transposed)
    return out
