"""Gather and scatter over the pairs of a block: where nearly all training time goes.

Tables come from `lanes.zero_table`. A pair adds one table row to one output row. The first `weighted`
columns are multiplied by the pair's value less its table row's offset; the other columns are added as they are.
"""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from socialrec_spark.kernels.jit import Array, inlined, kernel
from socialrec_spark.kernels.lanes import (
    LANES,
    as_table,
    if_greater,
    load,
    prefetch,
    prefetch_row,
    splat,
    store,
    total,
    zero_table,
)
from socialrec_spark.kernels.sparse import Csr

_ROWS_A_THREAD = 2**14


@inlined
def _ahead(width: int) -> np.uint64:
    """Pairs between asking for a row and using it: about 160 cache lines cover the trip to memory."""
    return np.uint64(min(max(160 * LANES // max(width, 1), 4), 64))


@kernel
def pair_dots(pairs: Csr, rows: Array, columns: Array) -> Array:
    """(entries,) dot products of rows[r] (R, W) with columns[c] (C, W)."""
    width, indices = rows.shape[1], pairs.indices
    ahead, last = _ahead(width), np.uint64(len(indices) - 1)
    out = np.empty(len(indices), np.float32)
    for row in range(len(pairs.indptr) - 1):
        for pair in range(np.uint64(pairs.indptr[row]), np.uint64(pairs.indptr[row + 1])):
            prefetch_row(columns, indices[min(pair + ahead, last)])
            out[pair] = _dot(rows, row * width, columns, indices[pair] * width, width)
    return out


@kernel
def dots(left: Array, left_rows: Array, right: Array, right_rows: Array) -> Array:
    """left[left_rows] · right[right_rows] for unordered pairs; -1 is a table's last row."""
    width = left.shape[1]
    ahead, last = _ahead(2 * width), np.uint64(len(left_rows) - 1)
    out = np.empty(len(left_rows), np.float32)
    for pair in range(np.uint64(len(out))):
        prefetch_row(left, left_rows[min(pair + ahead, last)])
        prefetch_row(right, right_rows[min(pair + ahead, last)])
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
    ahead, last = _ahead(width), np.uint64(len(indices) - 1)
    for row in range(len(pairs.indptr) - 1):
        entries = range(np.uint64(pairs.indptr[row]), np.uint64(pairs.indptr[row + 1]))
        if by_row:
            for pair in entries:
                column, coming = np.uint32(indices[pair]), indices[min(pair + ahead, last)]
                prefetch(offsets, coming)
                _add_row(
                    table,
                    column,
                    values[pair] - offsets[column],
                    is_weighted,
                    weighted,
                    out,
                    row,
                    table,
                    coming,
                )
        else:
            for pair in entries:
                column, coming = indices[pair], indices[min(pair + ahead, last)]
                _add_row(
                    table, row, values[pair] - offsets[row], is_weighted, weighted, out, column, out, coming
                )


@inlined
def _add_row(
    table: Array,
    source: int | np.uint32,
    weight: float,
    is_weighted: Array,
    weighted: int,
    out: Array,
    target: int,
    visited: Array,
    coming: int,
) -> None:
    """Add table[source] to out[target], and ask for visited[coming] on the way."""
    width, lane = table.shape[1], 0
    while lane < width:
        prefetch(visited, coming * width + lane)
        term = load(table, source * width + lane)
        if lane < weighted:
            term = term * if_greater(load(is_weighted, lane), 0.0, splat(weight), 1.0)
        store(out, target * width + lane, load(out, target * width + lane) + term)
        lane += LANES


def multiply(matrix: Csr, table: Array, out: Array, transposed: bool = False) -> Array:
    """out += matrix @ table, or matrixᵀ @ table."""
    add_pairs(matrix, table, np.zeros(len(table), np.float32), table.shape[1], out, not transposed)
    return out


def product(matrix: Csr, dense: Array) -> Array:
    """matrix @ dense on all cores. Each row is summed by one thread, so the result repeats."""
    table, out = as_table(dense), zero_table(matrix.rows, dense.shape[1])
    no_offsets = np.zeros(len(table), np.float32)

    def fill(start: int) -> None:
        end = start + _ROWS_A_THREAD
        rows = matrix._replace(indptr=matrix.indptr[start : end + 1])
        add_pairs(rows, table, no_offsets, table.shape[1], out[start:end], True)

    with ThreadPoolExecutor(_threads()) as pool:
        list(pool.map(fill, range(0, matrix.rows, _ROWS_A_THREAD)))
    return out[:, : dense.shape[1]]


def _threads() -> int | None:
    """A Spark task sets this variable to its own share of the cores."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return (limit.isdigit() and int(limit)) or os.cpu_count()
