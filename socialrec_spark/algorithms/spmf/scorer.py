"""Ratings by equation 9, and rankings by equation 10 or by rating."""

import numpy as np

from socialrec_spark.algorithms.spmf.local import exp_digamma, local_step
from socialrec_spark.algorithms.spmf.settings import SPMFSettings, user_terms
from socialrec_spark.core.block import Block
from socialrec_spark.core.dataset import Dataset
from socialrec_spark.core.scorer import Factors, Scorer, with_unknown
from socialrec_spark.core.statistics import State
from socialrec_spark.kernels import sparse, top_k
from socialrec_spark.kernels.friends import batches, find_hits, friend_items
from socialrec_spark.kernels.jit import Array, kernel
from socialrec_spark.kernels.row_sums import pair_dots
from socialrec_spark.kernels.sparse import Csr
from socialrec_spark.kernels.top_k import Lists

_FRIEND_ITEMS_AT_ONCE = 2**20


def influence_shares(state: State, graph: Csr) -> tuple[Array, Array]:
    """E[β]: each user's own share (users,), and each friend's (edges,)."""
    totals = (state["user_influence"] + sparse.row_totals(graph.indptr, state["edge_influence"])).astype(
        np.float32
    )
    return state["user_influence"] / totals, state["edge_influence"] / np.repeat(totals, graph.lengths())


@kernel
def _pair_spreads(pairs: Csr, of_users: Array, of_items: Array) -> Array:
    spreads = np.empty(len(pairs.indices), np.float32)
    for user, spread in enumerate(of_users):
        for pair in range(np.uint64(pairs.indptr[user]), np.uint64(pairs.indptr[user + 1])):
            spreads[pair] = spread + of_items[np.uint32(pairs.indices[pair])]
    return spreads


@kernel
def _mix(pairs: Csr, chances: Array, own: Array, base: Array, gain: Array) -> None:
    """Equation 10 in place of `chances` (pairs,), from the (users,) terms of `_mixture`."""
    for user in range(len(own)):
        share, floor, per_friend = own[user], base[user], gain[user]
        for pair in range(np.uint64(pairs.indptr[user]), np.uint64(pairs.indptr[user + 1])):
            chances[pair] = share * chances[pair] + floor + per_friend * pairs.values[pair]


class SPMFScorer(Scorer):
    def __init__(self, settings: SPMFSettings, state: State, data: Dataset) -> None:
        self.settings, self.scale, self.items = settings, data.scale, data.items
        self.predicts_from_friends = self.ranks_from_friends = data.graph.entries > 0
        self.ranks_by_rating = settings.rank_by == "rating"
        self.graph = data.graph._replace(values=state["edge_influence"])
        self.state = {
            "user_influence": with_unknown(state["user_influence"], settings.alpha),
            "user_threshold": with_unknown(state["user_threshold"], state["threshold_prior"]),
            "user_threshold_precision": with_unknown(
                state["user_threshold_precision"], 1 / settings.threshold_variance
            ),
        }
        self.eta_counts = state["eta_counts"]
        self.eta = (self.eta_counts[:, 1] / self.eta_counts.sum(axis=1)).astype(np.float32)
        self.omega = Factors(with_unknown(state["user_vectors"]), with_unknown(state["item_vectors"]))
        # In (10), φ(s²)·α = (Ω - d)·c / sqrt(1 + πs²/8), and the root splits into a user's and an item's part.
        stretch = np.float32(np.pi / 8 * settings.c**2)
        user_variance = with_unknown(1 / state["user_bias_precision"], settings.bias_variance)
        user_variance += settings.preference_variance + 1 / self.state["user_threshold_precision"]
        self.user_spread = 1 + stretch * user_variance
        self.item_spread = stretch / state["item_bias_precision"]
        above_threshold = self.omega.users.copy()
        above_threshold[:, -1] -= self.state["user_threshold"]
        self.ranking = self.omega if self.ranks_by_rating else Factors(above_threshold, self.omega.items)

    def _friends(self, block: Block | None, users: Array) -> tuple[Csr, Csr]:
        """The users' friends with their κ, and the friends' ratings."""
        theirs = block.friends_ratings if block and block.friends_ratings else sparse.empty(0)
        return sparse.take_rows(self.graph, users), theirs

    def predict(self, block: Block | None, users: Array, items: Array) -> Array:
        first = int(users.min(initial=0, where=users >= 0))
        rows = np.where(users >= 0, users - first + 1, 0).astype(np.int32)
        indptr, order = sparse.group(rows, int(rows.max(initial=0)) + 1)
        present = np.flatnonzero(np.diff(indptr))
        distinct = np.where(present > 0, present + first - 1, -1).astype(np.int32)
        pairs = Csr(np.append(indptr[present], len(users)), items[order], np.empty(0, np.float32))
        friends, theirs = self._friends(block, distinct)
        hits = find_hits(pairs, friends, theirs, self.items)
        hit_weight = np.zeros(len(users), np.float32)
        sparse.add_at(hit_weight, hits.pairs, exp_digamma(friends.values), hits.edges)
        predictions = np.empty(len(users), np.float32)
        omega = self.omega.at(users[order], pairs.indices)
        predictions[order] = self._ratings(distinct, friends, pairs.indptr, omega, hit_weight)
        return predictions

    def _ratings(self, users: Array, friends: Csr, indptr: Array, omega: Array, hit_weight: Array) -> Array:
        """Equation 9."""
        terms = user_terms(self.state, users, sparse.row_totals(friends.indptr, exp_digamma(friends.values)))
        given = self.settings.evidence(self.eta_counts, self.settings.assume_consumed, rated=False)
        return local_step(indptr, omega, omega, hit_weight, terms, given).preference

    def _score_pairs(self, users: Array, friends: Csr, pairs: Csr, dots: Array) -> Array:
        """Ranking scores. The pairs' values are the weights of their hits, as `_friend_items` gives them."""
        if self.ranks_by_rating:
            return self._ratings(users, friends, pairs.indptr, dots, pairs.values)
        chances = self._own_chance(dots, _pair_spreads(pairs, self.user_spread[users], self.item_spread))
        _mix(pairs, chances, *self._mixture(users, friends))
        return chances

    def _own_chance(self, dots: Array, spread: Array) -> Array:
        """σ(φ(s²)·α) in equation 10. `spread` is used up."""
        np.sqrt(spread, out=spread)
        np.divide(dots, spread, out=spread)
        spread *= np.float32(self.settings.c / 2)
        np.tanh(spread, out=spread)
        spread += 1
        spread /= 2
        return spread

    def _mixture(self, users: Array, friends: Csr) -> tuple[Array, Array, Array]:
        """Equation 10 is own·σ(…) + base + gain·(the sum of κ over the friends who consumed the item)."""
        own = self.state["user_influence"][users]
        others = sparse.row_totals(friends.indptr, friends.values).astype(np.float32)
        total = own + others
        return own / total, self.eta[0] * others / total, (self.eta[1] - self.eta[0]) / total

    def _friend_items(self, friends: Csr, theirs: Csr, hidden: Csr, allowed: Array) -> Csr:
        values = exp_digamma(friends.values) if self.ranks_by_rating else friends.values
        return friend_items(friends._replace(values=values), theirs, hidden, allowed)

    def scores(self, block: Block, users: Array) -> Array:
        friends, theirs = self._friends(block, users)
        shared = self._friend_items(friends, theirs, sparse.empty(len(users)), np.ones(self.items, bool))
        rows, dots = shared.row_of_entries(), self.ranking.rows(users)
        if self.ranks_by_rating:
            hit_weight = shared.to_scipy(self.items).toarray().ravel()
            indptr = np.arange(len(users) + 1) * self.items
            return self._ratings(users, friends, indptr, dots.ravel(), hit_weight).reshape(dots.shape)
        own, base, gain = self._mixture(users, friends)
        scores = self._own_chance(dots, self.user_spread[users, None] + self.item_spread)
        scores *= own[:, None]
        scores += base[:, None]
        scores[rows, shared.indices] += gain[rows] * shared.values
        return scores

    def best(self, block: Block, users: Array, k: int, hidden: Csr, allowed: Array) -> Lists:
        """Among the items that no friend rated, a search finds the best. The friends' items are all scored."""
        by_rating = self.ranks_by_rating
        shelf = self.ranking.catalogue(allowed, None if by_rating else self.item_spread)
        all_friends, theirs = self._friends(block, users)
        costs = (
            64
            + hidden.lengths()
            + sparse.row_totals(all_friends.indptr, theirs.lengths()[all_friends.indices])
        )
        lists = top_k.empty_lists(len(users), k)
        for part in batches(costs, _FRIEND_ITEMS_AT_ONCE):
            some, rows = users[part], range(part.start, part.stop)
            friends, unwanted = sparse.slice_rows(all_friends, rows), sparse.slice_rows(hidden, rows)
            shared = self._friend_items(friends, theirs, unwanted, allowed)
            spread = None if by_rating else self.user_spread[some]
            others = self.ranking.search(shelf, some, k, sparse.side_by_side(unwanted, shared), spread)
            user_table, item_table = self.ranking.tables
            for pairs in (top_k.as_pairs(others), shared):
                scores = self._score_pairs(
                    some, friends, pairs, pair_dots(pairs, user_table[some], item_table)
                )
                top_k.offer_pairs(pairs._replace(values=scores), Lists(lists.items[part], lists.scores[part]))
        return lists
