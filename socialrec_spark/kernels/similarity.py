"""How alike two friends' ratings are."""

import numpy as np

from socialrec_spark.kernels.jit import Array, inlined, kernel
from socialrec_spark.kernels.sparse import Csr, row_totals

_NO_SPREAD = 1e-9


def pearson_of_edges(ratings: Csr, friends: Csr, theirs: Csr) -> Array:
    """(edges,) correlations over the items that both rated, about each one's own mean; 0 with under two.

    `ratings` and `friends` have the same rows, and the columns of `friends` are rows of `theirs`.
    """
    return _pearson(ratings, _row_means(ratings), friends, theirs, _row_means(theirs))


def _row_means(ratings: Csr) -> Array:
    return row_totals(ratings.indptr, ratings.values) / np.maximum(ratings.lengths(), 1)


@kernel
def _pearson(ratings: Csr, means: Array, friends: Csr, theirs: Csr, their_means: Array) -> Array:
    out = np.zeros(len(friends.indices), np.float32)
    for user in range(len(friends.indptr) - 1):
        own = slice(ratings.indptr[user], ratings.indptr[user + 1])
        for edge in range(friends.indptr[user], friends.indptr[user + 1]):
            friend = friends.indices[edge]
            other = slice(theirs.indptr[friend], theirs.indptr[friend + 1])
            first = (ratings.indices[own], ratings.values[own], means[user])
            second = (theirs.indices[other], theirs.values[other], their_means[friend])
            # Searching the longer row keeps an edge to a hub cheap.
            if len(first[0]) > len(second[0]):
                first, second = second, first
            out[edge] = _correlation(first, second)
    return out


@inlined
def _correlation(short: tuple[Array, Array, float], long: tuple[Array, Array, float]) -> float:
    (items, values, mean), (long_items, long_values, long_mean) = short, long
    shared, product, squares, long_squares = 0, 0.0, 0.0, 0.0
    for entry in range(len(items)):
        at = np.searchsorted(long_items, items[entry])
        if at < len(long_items) and long_items[at] == items[entry]:
            x, y = values[entry] - mean, long_values[at] - long_mean
            shared += 1
            product += x * y
            squares += x * x
            long_squares += y * y
    if shared < 2 or min(squares, long_squares) < _NO_SPREAD:
        return 0.0
    return product / np.sqrt(squares * long_squares)
