"""Quadratics that `gaussians.solve_rows` cannot minimise: coupled rows, and rows kept non-negative.

Also the one matrix that all rows of a table add up to.
"""

from collections.abc import Callable

import numpy as np

from socialrec_spark.kernels.jit import Array, inlined, kernel

Linear = Callable[[Array], Array]

_ROWS_AT_ONCE = 2**11  # their float64 copy stays in the cache
_MOST_SWEEPS = 200
_SETTLED = 1e-6


def conjugate_gradients(hessian: Linear, descent: Array, precondition: Linear, steps: int) -> Array:
    """`steps` steps from zero toward the x with hessian(x) = descent. Each lowers the quadratic."""
    move = np.zeros_like(descent)
    direction, previous = np.zeros_like(descent), np.inf
    for _ in range(steps):
        preferred = precondition(descent)
        size = _inner(descent, preferred)
        direction = preferred + (size / previous) * direction
        curved = hessian(direction)
        curvature = _inner(direction, curved)
        if size <= 0 or curvature <= 0:  # solved to the last bit
            break
        move += (size / curvature) * direction
        descent, previous = descent - (size / curvature) * curved, size
    return move


def _inner(left: Array, right: Array) -> float:
    return float(np.einsum("ij,ij->", left, right, dtype=np.float64))


@inlined
def _entry(packed: Array, row: int, i: int, j: int) -> float:
    high, low = max(i, j), min(i, j)
    return packed[row, high * (high + 1) // 2 + low]


@kernel
def times_packed(packed: Array, vectors: Array) -> Array:
    """(rows, K) products of each row's packed symmetric matrix, which may be wider, with its vector."""
    rows, size = vectors.shape
    out = np.empty((rows, size), np.float32)
    one = np.uint64(1)  # unsigned indices need no check for wrapping around
    for row in range(np.uint64(rows)):
        entry = np.uint64(0)
        for i in range(np.uint64(size)):
            own, total = vectors[row, i], np.float32(0)
            for j in range(i):  # an entry below the diagonal also stands for its mirror image
                total += packed[row, entry + j] * vectors[row, j]
                out[row, j] += packed[row, entry + j] * own
            out[row, i] = total + packed[row, entry + i] * own
            entry += i + one
    return out


@kernel
def keep_non_negative(gram: Array, ridge: float, shift: Array, solved: Array) -> None:
    """Turn each row of `solved`, the minimiser of xᵀ(gram + ridge·I)x - 2 shift·x, into that over x ≥ 0.

    Coordinate descent, on only the rows that have a negative entry.
    """
    rows, size = solved.shape
    for row in range(rows):
        if solved[row].min() >= 0:
            continue
        for i in range(size):
            solved[row, i] = max(solved[row, i], 0)
        for _ in range(_MOST_SWEEPS):
            largest_move = 0.0
            for i in range(size):
                descent = shift[row, i] - ridge * solved[row, i]
                for j in range(size):
                    descent -= _entry(gram, row, i, j) * solved[row, j]
                move = max(descent / (_entry(gram, row, i, i) + ridge), -solved[row, i])
                solved[row, i] += move
                largest_move = max(largest_move, abs(move))
            if largest_move < _SETTLED:
                break


def second_moment(rows: Array, weights: Array | None = None) -> Array:
    """(width, width) float64 Σ weight·x xᵀ over the rows x."""
    total = np.zeros((rows.shape[1],) * 2)
    for first in range(0, len(rows), _ROWS_AT_ONCE):
        part = rows[first : first + _ROWS_AT_ONCE].astype(np.float64)
        if weights is not None:
            part *= np.sqrt(weights[first : first + _ROWS_AT_ONCE, None])
        total += part.T @ part
    return total
