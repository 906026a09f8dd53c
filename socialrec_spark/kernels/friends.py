"""What users' friends have rated.

`friends` has one row for each user asked about. Its columns index the rows of `rated`, which list items.
A hit is a (pair, edge) whose friend rated the pair's item.
"""

from typing import NamedTuple

import numpy as np

from socialrec_spark.kernels.jit import Array, inlined, kernel
from socialrec_spark.kernels.lanes import LANES, prefetch
from socialrec_spark.kernels.sparse import Csr

SEARCH_COST = 24  # a binary search costs about as much as scanning this many items
_AHEAD = 16  # edges between asking for memory and using it


class Hits(NamedTuple):
    pairs: Array  # int32 positions among the entries of `pairs`
    edges: Array  # int32 positions among the entries of `friends`


@inlined
def rated_range(friends: Csr, edge: int, rated: Csr) -> tuple[int, int]:
    """Where an edge's friend has their items. Friends are all over memory, so this asks for the next ones'."""
    last = len(friends.indices) - 1
    prefetch(rated.indptr, friends.indices[min(edge + 2 * _AHEAD, last)])
    coming = rated.indptr[friends.indices[min(edge + _AHEAD, last)]]
    for line in range(3):
        prefetch(rated.indices, coming + line * LANES)
    friend = friends.indices[edge]
    return rated.indptr[friend], rated.indptr[friend + 1]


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
    is_own = np.zeros(items + 1, np.uint8)  # a quarter of the size, so it stays in the cache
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
            is_own[pairs.indices[pair]] = 1
        for edge in range(friends.indptr[user], friends.indptr[user + 1]):
            start, stop = rated_range(friends, edge, rated)
            matched = 0
            if stop - start > SEARCH_COST * len(own):
                theirs = rated.indices[start:stop]
                for pair in range(pairs.indptr[user], pairs.indptr[user + 1]):
                    item = pairs.indices[pair]
                    at = min(np.searchsorted(theirs, item), len(theirs) - 1)
                    matches[matched] = item
                    matched += theirs[at] == item and pair_of_item[item] == pair
            else:
                for entry in range(np.uint64(start), np.uint64(stop)):
                    item = rated.indices[entry]
                    matches[np.uint64(matched)] = item
                    matched += is_own[np.uint32(item)]
            for match in range(matched):
                pair = pair_of_item[matches[match]]
                while pair >= 0:
                    if count < found.shape[1]:
                        found[0, count], found[1, count] = pair, edge
                    count += 1
                    pair = same_item[pair]
        for item in own:
            pair_of_item[item], is_own[item] = -1, 0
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
            (start, stop), weight = rated_range(friends, edge, rated), friends.values[edge]
            for entry in range(np.uint64(start), np.uint64(stop)):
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
