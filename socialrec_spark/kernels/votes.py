"""Items voted for by a row's voters: a user's friends, a user's own items, or an item's raters."""

from typing import NamedTuple

import numpy as np

from socialrec_spark.kernels import sparse
from socialrec_spark.kernels.friends import rated_range
from socialrec_spark.kernels.jit import Array, inlined, kernel
from socialrec_spark.kernels.sparse import Csr
from socialrec_spark.kernels.top_k import Lists, offer

LONGEST = 1024  # entries of one row that count, so that a hub costs no more than an active user


class Votes(NamedTuple):
    voters: Csr  # each row's voters and their weights
    ballots: Csr  # each voter's items and their weights; no values stand for weights of one

    def costs(self) -> Array:
        """(rows,) the votes that each row's tally adds up, at most."""
        voters, starts = self.voters.indices, self.ballots.indptr
        lengths = np.minimum(starts[voters + 1] - starts[voters], LONGEST)
        return sparse.row_totals(self.voters.indptr, lengths)

    def part(self, rows: slice) -> "Votes":
        return Votes(sparse.slice_rows(self.voters, range(rows.start, rows.stop)), self.ballots)


@inlined
def _stride(length: int, longest: int) -> int:
    """Ids are numbered by their hashes, so every n-th entry of a row is a fair sample of it."""
    return 1 if length <= longest else -(-length // longest)


@kernel
def thinned(matrix: Csr, longest: int) -> Csr:
    """Rows cut down to at most `longest` entries, whose values make up for the others."""
    indptr = np.zeros_like(matrix.indptr)
    indices, values = np.empty_like(matrix.indices), np.empty_like(matrix.values)
    count = 0
    for row in range(len(indptr) - 1):
        start, stop = matrix.indptr[row], matrix.indptr[row + 1]
        stride = _stride(stop - start, longest)
        for entry in range(start, stop, stride):
            indices[count], values[count] = matrix.indices[entry], matrix.values[entry] * stride
            count += 1
        indptr[row + 1] = count
    return Csr(indptr, indices[:count], values[:count])


def tally(votes: Votes, items: int) -> Csr:
    """voters @ ballots, with unsorted rows. Every weight must be positive."""
    return _tally(votes.voters, votes.ballots, items, int(np.minimum(votes.costs(), items).sum()))


@kernel
def _tally(voters: Csr, ballots: Csr, items: int, size: int) -> Csr:
    indptr = np.zeros_like(voters.indptr)
    indices, values = np.empty(size + 1, np.int32), np.empty(size + 1, np.float32)
    totals = np.zeros(items, np.float32)
    count = np.uint64(0)
    for row in range(len(indptr) - 1):
        for vote in range(voters.indptr[row], voters.indptr[row + 1]):
            (start, stop), weight = rated_range(voters, vote, ballots), voters.values[vote]
            for entry in range(start, stop, _stride(stop - start, LONGEST)):
                item = np.uint32(ballots.indices[np.uint64(entry)])
                so_far = totals[item]
                indices[count] = item
                count += np.uint64(so_far == 0)
                totals[item] = so_far + (
                    weight * ballots.values[np.uint64(entry)] if len(ballots.values) else weight
                )
        indptr[row + 1] = count
        for found in range(np.uint64(indptr[row]), count):
            item = np.uint32(indices[found])
            values[found], totals[item] = totals[item], 0
    return Csr(indptr, indices[:count], values[:count])


@kernel
def ballot_weights(ballots: Csr, voters: Array, items: Array) -> Array:
    """What `tally` counts of each voter's vote for each item, before the voter's weight. Rows are sorted."""
    weights = np.zeros(len(voters), np.float32)
    for pair, entry in enumerate(sparse.locate(ballots, voters, items)):
        start, stop = ballots.indptr[voters[pair]], ballots.indptr[voters[pair] + 1]
        if entry >= 0 and (entry - start) % _stride(stop - start, LONGEST) == 0:
            weights[pair] = ballots.values[entry] if len(ballots.values) else 1
    return weights


@kernel
def offer_totals(totals: Csr, item_weights: Array, hidden: Csr, lists: Lists) -> None:
    """Offer each row's totals times the items' weights, but for hidden items and those that weigh nothing."""
    hidden_from = np.full(len(item_weights), -1, np.int32)
    for row in range(len(totals.indptr) - 1):
        for entry in range(hidden.indptr[row], hidden.indptr[row + 1]):
            hidden_from[hidden.indices[entry]] = row
        needed = np.float32(0)
        for entry in range(np.uint64(totals.indptr[row]), np.uint64(totals.indptr[row + 1])):
            item = np.uint32(totals.indices[entry])
            score = totals.values[entry] * item_weights[item]
            if score > needed and hidden_from[item] != row:
                offer(lists, row, totals.indices[entry], score)
                needed = max(needed, lists.scores[row, -1])


@kernel
def totals_at(totals: Csr, pairs: Csr, items: int) -> Array:
    """(pairs,) each pair's total, or zero. Pairs may repeat, and item -1 has no votes."""
    found = np.empty(len(pairs.indices), np.float32)
    of_item = np.zeros(items + 1, np.float32)
    for row in range(len(pairs.indptr) - 1):
        for pair in range(pairs.indptr[row], pairs.indptr[row + 1]):
            of_item[pairs.indices[pair]] = 0
        for entry in range(np.uint64(totals.indptr[row]), np.uint64(totals.indptr[row + 1])):
            of_item[np.uint32(totals.indices[entry])] = totals.values[entry]
        for pair in range(pairs.indptr[row], pairs.indptr[row + 1]):
            found[pair] = of_item[pairs.indices[pair]]
    return found
