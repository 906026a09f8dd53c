"""Compressed sparse rows: the one layout of ratings and of the graph."""

from typing import NamedTuple

import numpy as np
import scipy.sparse

from socialrec_spark.kernels.jit import Array, kernel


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
        # With 64-bit offsets scipy would widen, and so copy, every index.
        indptr = self.indptr.astype(np.int32) if self.entries < 2**31 else self.indptr
        return scipy.sparse.csr_array((self.values, self.indices, indptr), shape=(self.rows, columns))


def from_scipy(matrix: scipy.sparse.sparray) -> Csr:
    rows = scipy.sparse.csr_array(matrix)
    rows.sort_indices()
    return Csr(
        rows.indptr.astype(np.int64),
        rows.indices.astype(np.int32, copy=False),
        rows.data.astype(np.float32, copy=False),
    )


def empty(rows: int) -> Csr:
    return Csr(np.zeros(rows + 1, np.int64), np.empty(0, np.int32), np.empty(0, np.float32))


def offsets(lengths: Array) -> Array:
    """The indptr of rows of these lengths."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


@kernel
def group(keys: Array, groups: int) -> tuple[Array, Array]:
    """A stable counting sort: order[indptr[g]:indptr[g + 1]] are the positions whose key is g."""
    indptr = np.zeros(groups + 2, np.int64)
    for key in keys:
        indptr[key + 2] += 1
    indptr = np.cumsum(indptr)
    order = np.empty(len(keys), np.int32)
    for position, key in enumerate(keys):
        order[indptr[key + 1]] = position
        indptr[key + 1] += 1
    return indptr[:-1], order


def from_entries(rows: Array, columns: Array, values: Array, shape: tuple[int, int]) -> Csr:
    """Entries in any order as sorted rows. Repeats stay, side by side."""
    indptr, order = group(columns, shape[1])
    return transpose(Csr(indptr, rows[order].astype(np.int32, copy=False), values[order]), shape[0])


def transpose(matrix: Csr, columns: int) -> Csr:
    flipped = matrix.to_scipy(columns).tocsc()
    return Csr(flipped.indptr.astype(np.int64), flipped.indices.astype(np.int32, copy=False), flipped.data)


@kernel
def take_rows(matrix: Csr, rows: Array) -> Csr:
    """The given rows, in the given order; row -1 is empty."""
    indptr = np.zeros(len(rows) + 1, np.int64)
    for position, row in enumerate(rows):
        length = matrix.indptr[row + 1] - matrix.indptr[row] if row >= 0 else 0
        indptr[position + 1] = indptr[position] + length
    indices = np.empty(indptr[-1], np.int32)
    values = np.empty(indptr[-1], matrix.values.dtype)
    for position, row in enumerate(rows):
        shift = matrix.indptr[row] - indptr[position]
        for entry in range(indptr[position], indptr[position + 1]):
            indices[entry] = matrix.indices[entry + shift]
            values[entry] = matrix.values[entry + shift]
    return Csr(indptr, indices, values)


def slice_rows(matrix: Csr, rows: range) -> Csr:
    indptr = matrix.indptr[rows.start : rows.stop + 1]
    entries = slice(indptr[0], indptr[-1])
    return Csr(indptr - indptr[0], matrix.indices[entries], matrix.values[entries])


def keep_entries(matrix: Csr, keep: Array) -> Csr:
    kept = np.flatnonzero(keep)
    return Csr(np.searchsorted(kept, matrix.indptr), matrix.indices[kept], matrix.values[kept])


def stack(matrices: list[Csr]) -> Csr:
    """The rows of each matrix below those of the one before."""
    return Csr(
        offsets(np.concatenate([matrix.lengths() for matrix in matrices])),
        np.concatenate([matrix.indices for matrix in matrices]),
        np.concatenate([matrix.values for matrix in matrices]),
    )


@kernel
def locate(matrix: Csr, rows: Array, columns: Array) -> Array:
    """The position of each (row, column) among the entries, or -1. Row -1 is empty."""
    positions = np.full(len(rows), -1, np.int64)
    for pair, row in enumerate(rows):
        if row >= 0:
            start, stop = matrix.indptr[row], matrix.indptr[row + 1]
            entry = start + np.searchsorted(matrix.indices[start:stop], columns[pair])
            if entry < stop and matrix.indices[entry] == columns[pair]:
                positions[pair] = entry
    return positions


@kernel
def row_totals(indptr: Array, values: Array) -> Array:
    """(rows,) float64 sums of the entries' values."""
    totals = np.zeros(len(indptr) - 1)
    for row in range(len(totals)):
        for entry in range(indptr[row], indptr[row + 1]):
            totals[row] += values[entry]
    return totals


@kernel
def add_at(out: Array, targets: Array, values: Array, sources: Array) -> None:
    """out[targets] += values[sources], with repeated targets adding up."""
    for position in range(len(targets)):
        out[np.uint32(targets[position])] += values[np.uint32(sources[position])]


@kernel
def side_by_side(left: Csr, right: Csr) -> Csr:
    """Each row's columns from both, neither sorted nor merged, and without values."""
    indptr = left.indptr + right.indptr
    indices = np.empty(indptr[-1], np.int32)
    for row in range(len(indptr) - 1):
        at = np.uint64(indptr[row])
        for matrix in (left, right):
            for entry in range(np.uint64(matrix.indptr[row]), np.uint64(matrix.indptr[row + 1])):
                indices[at] = matrix.indices[entry]
                at += np.uint64(1)
    return Csr(indptr, indices, np.empty(0, np.float32))


def first_of_repeats(matrix: Csr) -> Array:
    """A mask of the entries whose column is not that of the entry before in the row."""
    is_first = np.ones(matrix.entries + 1, bool)
    is_first[1:-1] = matrix.indices[1:] != matrix.indices[:-1]
    is_first[matrix.indptr] = True
    return is_first[:-1]


@kernel
def overlay(under: Csr, over: Csr) -> Csr:
    """The entries of both, with those of `over` where they meet."""
    size = len(under.indices) + len(over.indices)
    indptr, indices, values = (
        np.zeros_like(under.indptr),
        np.empty(size, np.int32),
        np.empty(size, np.float32),
    )
    count = 0
    for row in range(len(indptr) - 1):
        low, low_end = under.indptr[row], under.indptr[row + 1]
        top, top_end = over.indptr[row], over.indptr[row + 1]
        while low < low_end or top < top_end:
            if top == top_end or (low < low_end and under.indices[low] < over.indices[top]):
                indices[count], values[count] = under.indices[low], under.values[low]
                low += 1
            else:
                indices[count], values[count] = over.indices[top], over.values[top]
                low += low < low_end and under.indices[low] == over.indices[top]
                top += 1
            count += 1
        indptr[row + 1] = count
    return Csr(indptr, indices[:count], values[:count])


def without_isolated(graph: Csr) -> tuple[Array, Csr]:
    """A mask of the users who have an edge, and the graph renumbered to them alone."""
    linked = graph.lengths() > 0
    linked[graph.indices] = True
    new_index = np.cumsum(linked, dtype=np.int32) - np.int32(1)
    indptr = np.append(graph.indptr[:-1][linked], graph.entries)
    return linked, Csr(indptr, new_index[graph.indices], graph.values)
