"""The unrated pairs of each round, and which friends rated their items.

In round t, user u draws as many items as u has ratings: a run of consecutive item numbers that starts at
(u·items/users + shift_t) mod items. Item numbers follow the ids' hashes and shift_t is uniform, so every
item is equally likely. Runs have two uses: neighbouring users touch the same item rows while these are in
the cache, and whether a friend's item is drawn in any coming round is one table look-up.
"""

from typing import NamedTuple

import numpy as np

from socialrec_spark.core.block import Block
from socialrec_spark.kernels import draws
from socialrec_spark.kernels.friends import SEARCH_COST, Hits, rated_range
from socialrec_spark.kernels.jit import Array, inlined, kernel
from socialrec_spark.kernels.sparse import Csr, locate


class Runs(NamedTuple):
    """The draws of one block's users, but for the round's shift."""

    starts: Array  # (users,) in the block's own item numbers, on a ring of all the items
    lengths: Array  # (users,)
    ring: int  # items in the data
    width: int  # items in the block


def runs_of(block: Block, user_counts: Array, items: int) -> Runs:
    users = np.arange(block.users.start, block.users.stop, dtype=np.int64)
    starts = (users * items // len(user_counts) - block.items.start) % items
    return Runs(starts.astype(np.int32), user_counts[block.span("user")], items, len(block.items))


def shift_of(seed: int, round_number: int, items: int) -> int:
    return int(draws.stream(seed, "unrated pairs", round_number)) % items


@inlined
def _stretches(runs: Runs, user: int, shift: int) -> tuple[tuple[int, int], tuple[int, int]]:
    """The part of a run that wrapped around the ring, and the part before it, within the block's items."""
    start = (runs.starts[user] + shift) % runs.ring
    stop = start + runs.lengths[user]
    return (0, min(stop - runs.ring, runs.width)), (start, min(stop, runs.width))


@kernel
def draw_pairs(runs: Runs, shift: int, rated: Csr) -> Csr:
    """The round's pairs, less those that are rated. Their values are not set."""
    indptr = np.zeros(len(rated.indptr), np.int64)
    indices = np.empty(runs.lengths.sum(), np.int32)
    count = 0
    for user in range(len(runs.starts)):
        own = rated.indices[rated.indptr[user] : rated.indptr[user + 1]]
        for start, stop in _stretches(runs, user, shift):
            next_rated = np.searchsorted(own, start) if start < stop else 0
            while start < stop:
                end = min(stop, own[next_rated]) if next_rated < len(own) else stop
                stretch = indices[count : count + end - start]
                for step in range(end - start):
                    stretch[step] = start + step
                count += end - start
                start, next_rated = end + 1, next_rated + 1
        indptr[user + 1] = count
    return Csr(indptr, indices[:count], np.empty(0, np.float32))


def drawn_hits(runs: Runs, shifts: Array, ratings: Csr, friends: Csr, friends_ratings: Csr) -> list[Hits]:
    """For each shift, the hits of its `draw_pairs`."""
    ring = np.arange(runs.ring)
    since_shift = np.full(runs.ring, runs.ring)
    for shift in shifts:
        np.minimum(since_shift, (ring - shift) % runs.ring, out=since_shift)
    # Bytes stay in the cache. Rounding lets a few more items through, which the scan then checks exactly.
    sieve = np.tile(_rounded(since_shift), 2), _rounded(runs.lengths)
    found = np.empty((4 * ratings.entries + 1, 4), np.int32)
    count = _scan_friends(runs, shifts, *sieve, friends, friends_ratings, found)
    if count > len(found):
        found = np.empty((count, 4), np.int32)
        _scan_friends(runs, shifts, *sieve, friends, friends_ratings, found)
    rounds, users, items, edges = np.ascontiguousarray(found[:count].T)
    hits = []
    for number, shift in enumerate(shifts):
        here = np.flatnonzero(rounds == number)
        pairs = locate(draw_pairs(runs, shift, ratings), users[here], items[here])
        hits.append(Hits(pairs[pairs >= 0].astype(np.int32), edges[here][pairs >= 0]))
    return hits


def _rounded(distances: Array) -> Array:
    """One byte each, in the same order."""
    return (8 * np.log2(1.0 + distances)).astype(np.uint8)


@kernel
def _scan_friends(
    runs: Runs, shifts: Array, since_shift: Array, reach: Array, friends: Csr, rated: Csr, found: Array
) -> int:
    """Counts each (round, user, item, edge) whose friend rated a drawn item, and writes those that fit."""
    count = 0
    drawn = np.empty(runs.width + 1, np.int32)
    for user in range(len(runs.starts)):
        length, limit, origin = runs.lengths[user], reach[user], runs.ring - runs.starts[user]
        for edge in range(friends.indptr[user], friends.indptr[user + 1] if length else 0):
            first, last = rated_range(friends, edge, rated)
            if last - first > 4 * SEARCH_COST * len(shifts):
                theirs = rated.indices[first:last]
                for number, shift in enumerate(shifts):
                    for start, stop in _stretches(runs, user, shift):
                        if start < stop:
                            for item in theirs[
                                np.searchsorted(theirs, start) : np.searchsorted(theirs, stop)
                            ]:
                                count = _record(found, count, number, user, item, edge)
                continue
            matched = np.uint64(0)
            for entry in range(np.uint64(first), np.uint64(last)):
                drawn[matched] = rated.indices[entry]
                matched += np.uint64(since_shift[np.uint64(rated.indices[entry] + origin)] <= limit)
            for match in range(matched):
                place = (drawn[match] + origin) % runs.ring
                for number, shift in enumerate(shifts):
                    if (place - shift if place >= shift else place - shift + runs.ring) < length:
                        count = _record(found, count, number, user, drawn[match], edge)
    return count


@inlined
def _record(found: Array, count: int, number: int, user: int, item: int, edge: int) -> int:
    if count < len(found):
        found[count, 0], found[count, 1], found[count, 2], found[count, 3] = number, user, item, edge
    return count + 1
