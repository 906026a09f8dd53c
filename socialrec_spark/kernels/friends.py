"""What users' friends have rated.

`friends` has one row for each user asked about. Its columns index the rows of `rated`, which list items.
A hit is a (pair, edge) whose friend rated the pair's item.
"""

from typing import NamedTuple

import numpy as np

from socialrec_spark.kernels.jit import Array, kernel
from socialrec_spark.kernels.sparse import Csr

SEARCH_COST = 24  # a binary search costs about as much as scanning this many items


class Hits(NamedTuple):
    pairs: Array  # int32 positions among the entries of `pairs`
    edges: Array  # int32 positions among the entries of `friends`


def find_hits(pairs: Csr, friends: Csr, rated: Csr, items: int) -> Hits:
    """The hits of `pairs`, whose rows may be unsorted and repeat items, or hold -1 for an unknown item."""
    found = np.empty((2, 4 * pairs.entries + 1), np.int32)
    count = _find_hits(pairs, friends, rated, items, found)
    if count > found.shape[1]:
        found = np.empty((2, count), np.int32)
        _find_hits(pairs, friends, rated, items, found)
    return Hits(found[0, :count], found[1, :count])


@kernel
def _find_hits(pairs: Csr, friends: Csr, rated: Csr, items: int, found: Array) -> int:
    """Counts every hit and writes those that fit."""
    pair_of_item = np.full(items + 1, -1, np.int32)
    same_item = np.empty(len(pairs.indices), np.int32)
    matches = np.empty(items + 1, np.int32)
    count = 0
    for user in range(len(pairs.indptr) - 1):
        own = pairs.indices[pairs.indptr[user] : pairs.indptr[user + 1]]
        if len(own) == 0:
            continue
        for pair in range(pairs.indptr[user], pairs.indptr[user + 1]):
            same_item[pair] = pair_of_item[pairs.indices[pair]]
            pair_of_item[pairs.indices[pair]] = pair
        for edge in range(friends.indptr[user], friends.indptr[user + 1]):
            friend = friends.indices[edge]
            start, stop = rated.indptr[friend], rated.indptr[friend + 1]
            matched = 0
            if stop - start > SEARCH_COST * len(own):
                theirs = rated.indices[start:stop]
                for pair in range(pairs.indptr[user], pairs.indptr[user + 1]):
                    item = pairs.indices[pair]
                    at = min(np.searchsorted(theirs, item), len(theirs) - 1)
                    matches[matched] = pair
                    matched += theirs[at] == item and pair_of_item[item] == pair
            else:
                for entry in range(np.uint64(start), np.uint64(stop)):
                    pair = pair_of_item[np.uint32(rated.indices[entry])]
                    matches[np.uint64(matched)] = pair
                    matched += pair >= 0
            for match in range(matched):
                pair = matches[match]
                while pair >= 0:
                    if count < found.shape[1]:
                        found[0, count], found[1, count] = pair, edge
                    count += 1
                    pair = same_item[pair]
        for item in own:
            pair_of_item[item] = -1
    return count


@kernel
def friend_items(friends: Csr, rated: Csr, hidden: Csr, allowed: Array) -> Csr:
    """For each user, the allowed items that friends rated and are not hidden, with the sum of those edges' values.

    Rows are not sorted.
    """
    size = 0
    for friend in friends.indices:
        size += rated.indptr[friend + 1] - rated.indptr[friend]
    users = len(friends.indptr) - 1
    size = min(size, users * len(allowed)) + 1
    indptr, indices, values = (
        np.zeros(users + 1, np.int64),
        np.empty(size, np.int32),
        np.empty(size, np.float32),
    )
    weights = np.zeros(len(allowed), np.float32)
    is_new = allowed.astype(np.uint8)
    count = np.uint64(0)
    for user in range(users):
        for entry in range(hidden.indptr[user], hidden.indptr[user + 1]):
            is_new[hidden.indices[entry]] = 0
        for edge in range(friends.indptr[user], friends.indptr[user + 1]):
            friend, weight = friends.indices[edge], friends.values[edge]
            for entry in range(np.uint64(rated.indptr[friend]), np.uint64(rated.indptr[friend + 1])):
                item = np.uint32(rated.indices[entry])
                indices[count] = item
                count += is_new[item]
                is_new[item] = 0
                weights[item] += weight
        indptr[user + 1] = count
        for entry in range(indptr[user], indptr[user + 1]):
            item = np.uint32(indices[entry])
            values[entry], weights[item], is_new[item] = weights[item], 0, 1
        for entry in range(hidden.indptr[user], hidden.indptr[user + 1]):
            item = np.uint32(hidden.indices[entry])
            weights[item], is_new[item] = 0, allowed[item]
    return Csr(indptr, indices[:count], values[:count])


def batches(costs: Array, budget: float) -> list[slice]:
    """Consecutive slices whose costs add up to about `budget`, to bound temporary memory."""
    starts = np.flatnonzero(np.diff((np.cumsum(costs) - costs) // budget, prepend=-1))
    return [slice(start, stop) for start, stop in zip(starts, [*starts[1:], len(costs)], strict=False)]
