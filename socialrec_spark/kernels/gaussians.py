"""Gaussian posteriors of many small rows at once.

A symmetric K×K matrix is packed as its lower triangle, row by row: (i, j) is at i(i + 1)/2 + j.
So the matrix of the first K - 1 variables is a prefix of the packed whole.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from socialrec_spark.kernels.jit import Array, inlined, kernel
from socialrec_spark.kernels.lanes import LANES, larger, load, splat, sqrt, store, zero_table

_ABSENT = np.empty((0, 0), np.float32)


def packed_size(size: int) -> int:
    return size * (size + 1) // 2


def pack(matrix: Array) -> Array:
    return matrix[(..., *np.tril_indices(matrix.shape[-1]))].astype(np.float32)


def unpack(packed: Array, size: int) -> Array:
    matrix = np.empty((*packed.shape[:-1], size, size), packed.dtype)
    rows, columns = np.tril_indices(size)
    matrix[..., rows, columns] = matrix[..., columns, rows] = packed[..., : len(rows)]
    return matrix


@inlined
def _at(row: int, column: int) -> int:
    return row * (row + 1) // 2 + column


@dataclass(frozen=True)
class RowSums:
    """What a row's update needs, summed over its pairs.

    A pair has a residual e and features x = [q, 1], q being the other side's D factors. Its terms are
    e·x and E[x xᵀ], so one table row holds Σeq, Σe, Σ(qqᵀ + Cov q), Σq and the count: 77 numbers at D = 10.
    """

    table: Array
    rank: int

    @staticmethod
    def zeros(rows: int, rank: int) -> "RowSums":
        return RowSums(zero_table(rows, rank + 1 + packed_size(rank + 1)), rank)

    @property
    def residual_features(self) -> Array:  # (rows, D + 1)
        return self.table[:, : self.rank + 1]

    @property
    def gram(self) -> Array:  # (rows, packed_size(D + 1))
        return self.table[:, self.rank + 1 : self.rank + 1 + packed_size(self.rank + 1)]

    @property
    def factors(self) -> Array:  # (rows, D)
        return self.gram[:, packed_size(self.rank) : -1]

    @property
    def count(self) -> Array:
        return self.gram[:, -1]


def moment_table(factors: Array, covariance: Array | None = None) -> Array:
    """The terms of `RowSums` for factors (rows, D), whose packed covariance is zero unless given."""
    table = RowSums.zeros(*factors.shape).table
    _fill_moments(np.ascontiguousarray(factors, np.float32), _or_absent(covariance), table)
    return table


@kernel
def _fill_moments(factors: Array, covariance: Array, table: Array) -> None:
    rank = factors.shape[1]
    features = np.ones(rank + 1 + LANES, np.float32)
    products = np.zeros(table.shape[1] + LANES, np.float32)
    for row in range(len(factors)):
        for i in range(rank):
            features[i] = products[i] = factors[row, i]
        products[rank] = 1
        # Each row of the triangle is written in whole lanes; the next one overwrites the excess.
        for i in range(rank + 1):
            for j in range(0, i + 1, LANES):
                store(products, rank + 1 + _at(i, j), features[i] * load(features, j))
        for column in range(rank + 1 + _at(rank + 1, 0)):
            table[row, column] = products[column]
        for column in range(covariance.shape[1]):
            table[row, rank + 1 + column] += covariance[row, column]


class Posterior(NamedTuple):
    mean: Array  # (rows, K)
    covariance: Array  # (rows, packed_size(K)), or empty if not asked for


def solve_rows(
    gram: Array,
    shift: Array,
    prior: Array,
    *,
    weight: float = 1.0,
    diagonal: Array | None = None,
    noise: Array | None = None,
    covariance: bool = False,
) -> Posterior:
    """For each row, the Gaussian with precision Λ = weight·gram + prior + diag(diagonal) and mean Λ⁻¹ shift.

    gram is packed and may be wider than needed; shift and diagonal are (rows, K); prior is one K×K matrix.
    Given standard normal `noise` (rows, K), the mean is replaced by a draw from the Gaussian.
    """
    rows, size = shift.shape
    mean = np.empty((rows, size), np.float32)
    inverse = np.empty((rows, packed_size(size)), np.float32) if covariance else _ABSENT
    if rows and size:
        # One flat view, whatever the strides, keeps this to a single compiled kernel.
        gram = (
            gram
            if gram.dtype == np.float32 and gram.strides[1] == 4
            else np.array(gram, np.float32, order="C")
        )
        stride = gram.strides[0] // 4
        flat = np.lib.stride_tricks.as_strided(gram, ((rows - 1) * stride + packed_size(size),), (4,))
        shift, diagonal, noise = (_or_absent(part) for part in (shift, diagonal, noise))
        _solve(flat, stride, float(weight), pack(prior), shift, diagonal, noise, mean, inverse)
    return Posterior(mean, inverse)


def _or_absent(part: Array | None) -> Array:
    return _ABSENT if part is None else np.ascontiguousarray(part, np.float32)


@kernel
def _solve(
    gram: Array,
    stride: int,
    weight: float,
    prior: Array,
    shift: Array,
    diagonal: Array,
    noise: Array,
    mean: Array,
    inverse: Array,
) -> None:
    """Sixteen rows at a time, one in each lane."""
    rows, size = shift.shape
    matrix = np.empty((len(prior), LANES), np.float32)
    vector = np.empty((size, LANES), np.float32)
    for first in range(0, rows, LANES):
        used = min(LANES, rows - first)
        for lane in range(LANES):
            row = first + min(lane, used - 1)
            packed = gram[row * stride :]
            for entry in range(len(prior)):
                matrix[entry, lane] = packed[entry]
            for i in range(size):
                vector[i, lane] = shift[row, i]
        for entry in range(len(prior)):
            store(matrix, entry * LANES, weight * load(matrix, entry * LANES) + prior[entry])
        for i in range(diagonal.shape[1]):
            for lane in range(LANES):
                matrix[_at(i, i), lane] += diagonal[first + min(lane, used - 1), i]
        _factorise(matrix, size)
        _substitute_forward(matrix, vector)
        for i in range(noise.shape[1]):
            for lane in range(used):
                vector[i, lane] += noise[first + lane, i]
        _substitute_back(matrix, vector)
        _write_lanes(vector, mean, first, used)
        if len(inverse):
            _invert(matrix, size)
            _write_lanes(matrix, inverse, first, used)


@inlined
def _write_lanes(lanes: Array, out: Array, first: int, used: int) -> None:
    for lane in range(used):
        for column in range(len(lanes)):
            out[first + lane, column] = lanes[column, lane]


@inlined
def _factorise(matrix: Array, size: int) -> None:
    """Cholesky in place, Λ = L Lᵀ, with the reciprocals of L's diagonal on the diagonal."""
    for i in range(size):
        for j in range(i + 1):
            given = load(matrix, _at(i, j) * LANES)
            rest = given
            for k in range(j):
                rest -= load(matrix, _at(i, k) * LANES) * load(matrix, _at(j, k) * LANES)
            if j < i:
                store(matrix, _at(i, j) * LANES, rest * load(matrix, _at(j, j) * LANES))
            else:
                # For a hub with nearly parallel factors, rounding can take the pivot below zero.
                store(matrix, _at(i, i) * LANES, 1.0 / sqrt(larger(rest, given * 1e-5)))


@inlined
def _substitute_forward(matrix: Array, vector: Array) -> None:
    for i in range(len(vector)):
        rest = load(vector, i * LANES)
        for k in range(i):
            rest -= load(matrix, _at(i, k) * LANES) * load(vector, k * LANES)
        store(vector, i * LANES, rest * load(matrix, _at(i, i) * LANES))


@inlined
def _substitute_back(matrix: Array, vector: Array) -> None:
    for i in range(len(vector) - 1, -1, -1):
        rest = load(vector, i * LANES)
        for k in range(i + 1, len(vector)):
            rest -= load(matrix, _at(k, i) * LANES) * load(vector, k * LANES)
        store(vector, i * LANES, rest * load(matrix, _at(i, i) * LANES))


@inlined
def _invert(matrix: Array, size: int) -> None:
    """From `_factorise` to Λ⁻¹ = L⁻ᵀ L⁻¹, in place."""
    for i in range(size):
        for j in range(i):
            inner = splat(0.0)
            for k in range(j, i):
                inner -= load(matrix, _at(i, k) * LANES) * load(matrix, _at(k, j) * LANES)
            store(matrix, _at(i, j) * LANES, inner * load(matrix, _at(i, i) * LANES))
    for i in range(size):
        for j in range(i + 1):
            inner = splat(0.0)
            for k in range(i, size):
                inner += load(matrix, _at(k, i) * LANES) * load(matrix, _at(k, j) * LANES)
            store(matrix, _at(i, j) * LANES, inner)
