"""The items worth scoring for a user: the best few of each signal."""

import numpy as np

from socialrec_spark.algorithms.plus.ranking.picks import damped
from socialrec_spark.algorithms.plus.ranking.signals import Batch, Signals
from socialrec_spark.kernels import sparse, top_k
from socialrec_spark.kernels.jit import Array
from socialrec_spark.kernels.sparse import Csr
from socialrec_spark.kernels.votes import offer_totals

# Candidates from each signal, for a list of ten.
BY_TASTE, BY_SIMILAR_ITEMS, BY_FRIENDS, BY_POPULARITY = 56, 25, 15, 15
TASTE_SHELF = 8192  # the items with the longest vectors, which are the only ones searched by taste
FAME_BONUS = 0.2  # of the many items with one vote, the better known go first


class Retrieval:
    def __init__(self, signals: Signals, k: int, allowed: Array, most_hidden: int) -> None:
        self.items = signals.items
        usual = (BY_TASTE, BY_SIMILAR_ITEMS, BY_FRIENDS, BY_POPULARITY)
        # At least k popular items, so that the list is full whenever it can be.
        self.sizes = [min(size + max(k - 10, 0), self.items) for size in usual]
        if self.items <= sum(usual):  # scoring them all costs no more
            self.sizes[-1] = self.items
        self.vote_weights = allowed * damped(signals.counts, -FAME_BONUS)

        # The shelf is made from rows of the vectors, and then labelled with their items.
        columns = signals.columns.items
        longest = _highest(signals.item_lengths[columns], allowed[columns], TASTE_SHELF)
        zeros = np.zeros(len(signals.item_vectors), np.float32)
        shelf = top_k.catalogue(longest, signals.item_vectors, zeros, zeros, 1.0)
        self.taste_shelf = shelf._replace(items=columns[shelf.items].astype(np.int32))

        popular = _highest(signals.counts, allowed, self.sizes[-1] + most_hidden)
        no_factors = np.zeros((self.items, 0), np.float32)
        self.popular_shelf = top_k.catalogue(popular, no_factors, signals.counts, np.zeros(self.items), 0.0)

    def candidates(self, batch: Batch, hidden: Csr) -> Csr:
        """Each user's distinct candidates in ascending order, with values of zero."""
        count = len(batch.users)
        by_taste, by_similar, by_friends, by_popularity = found = [
            top_k.empty_lists(count, size) for size in self.sizes
        ]
        zeros, ones = np.zeros(count, np.float32), np.ones(count, np.float32)
        top_k.search(self.taste_shelf, batch.tastes, zeros, ones, hidden, self.items, by_taste)
        offer_totals(batch.similar_totals, self.vote_weights, hidden, by_similar)
        offer_totals(batch.social_totals, self.vote_weights, hidden, by_friends)
        no_factors = np.zeros((count, 0), np.float32)
        top_k.search(self.popular_shelf, no_factors, zeros, ones, hidden, self.items, by_popularity)
        items = np.sort(np.hstack([lists.items for lists in found]), axis=1)
        is_new = np.diff(items, axis=1, prepend=np.int32(-1)) > 0
        return Csr(sparse.offsets(is_new.sum(axis=1)), items[is_new], np.zeros(is_new.sum(), np.float32))

    @property
    def work(self) -> int:
        """For one user, in the units of `Signals.batches`."""
        return 16 * sum(self.sizes)


def _highest(values: Array, allowed: Array, count: int) -> Array:
    choices = np.flatnonzero(allowed)
    return choices[np.argsort(-values[choices], kind="stable")[:count]]
