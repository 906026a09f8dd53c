"""What each signal says about a batch of users, and the features and scores that follow."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from socialrec_spark.algorithms.plus.ranking import blend, neighbours
from socialrec_spark.algorithms.plus.ranking.factors import Basis, Columns
from socialrec_spark.algorithms.plus.ranking.picks import Feedback, damped
from socialrec_spark.core.block import Block
from socialrec_spark.core.dataset import Dataset
from socialrec_spark.core.scorer import Factors, with_unknown
from socialrec_spark.core.statistics import State
from socialrec_spark.kernels import sparse
from socialrec_spark.kernels.friends import batches
from socialrec_spark.kernels.jit import Array
from socialrec_spark.kernels.lanes import as_table
from socialrec_spark.kernels.row_sums import dots
from socialrec_spark.kernels.sparse import Csr
from socialrec_spark.kernels.votes import LONGEST, Votes, tally, thinned, totals_at

FOLLOWED, FOLLOWER = 1.0, 0.45  # the strength of a tie to someone followed, and to a mere follower
ACTIVITY_DAMPING, FAME_DAMPING = 0.3, 0.2  # of a friend's vote, by their numbers of ratings and of friends
_VOTES_AT_ONCE = 2**21


def ties(data: Dataset) -> Csr:
    """The graph, with FOLLOWED or FOLLOWER as its values."""

    def filled(edges: Csr, value: float) -> Csr:
        return edges._replace(values=np.full(edges.entries, value, np.float32))

    followed, either = filled(data.follows, FOLLOWED), filled(data.graph, FOLLOWER)
    return sparse.from_scipy(followed.to_scipy(data.users).maximum(either.to_scipy(data.users)))


class Signals:
    """The fitted tables. Those with a row for each item have one more, for the id -1."""

    def __init__(self, state: State, data: Dataset, feedback: Feedback, liking: Factors) -> None:
        self.feedback, self.liking, self.items = feedback, liking, data.items
        self.blend_weights = state["pick_weights"]
        self.typical_count = float(state["pick_typical_count"])
        self.counts = data.item_counts
        self.columns = Columns.of(data)
        self.basis = Basis.of(self.columns.gather(state))
        self.near_items = neighbours.as_ballots(state)
        self.ties = ties(data)
        self.friend_weights = damped(data.user_counts, ACTIVITY_DAMPING)
        self.friend_weights *= damped(data.graph.lengths(), FAME_DAMPING)

    @cached_property
    def column_of_item(self) -> Array:
        columns = np.full(self.items + 1, -1, np.int32)
        columns[self.columns.items] = np.arange(len(self.columns.items))
        return columns

    @cached_property
    def item_vectors(self) -> Array:
        """A row for each item that is a column, then one of zeros. The longest has length 1."""
        count = len(self.columns.items)
        vectors = with_unknown(self.basis.factors[:count] / self.columns.damping[:count, None])
        return as_table(vectors / (np.linalg.norm(vectors, axis=1).max() or 1))

    @cached_property
    def item_lengths(self) -> Array:
        return np.linalg.norm(self.item_vectors, axis=1)[self.column_of_item]

    @cached_property
    def inverse_lengths(self) -> Array:
        return 1 / (self.item_lengths + np.float32(1e-3))

    @cached_property
    def popularity(self) -> Array:
        """(features, items + 1)"""
        return np.stack(blend.popularity_features(with_unknown(self.counts), self.item_lengths))

    def batches(self, block: Block, users: Array, cells: Array | int) -> Iterator[tuple[slice, "Batch"]]:
        """The users in parts of bounded work. `cells` is the work for each user besides their votes."""
        picks = self.feedback.picks(block.rated_by(users))
        friends = sparse.take_rows(self.ties, users)
        people = self.columns.of_friends(friends, self.ties.rows)
        targets = self.columns.targets(picks, self.items, people)
        similar = Votes(thinned(picks, LONGEST), self.near_items)
        voters = thinned(
            friends._replace(values=friends.values * self.friend_weights[friends.indices]), LONGEST
        )
        theirs = block.friends_ratings or sparse.empty(0)
        social = Votes(voters, theirs._replace(values=np.empty(0, np.float32)))
        for part in batches(similar.costs() + social.costs() + cells, _VOTES_AT_ONCE):
            rows = sparse.slice_rows(targets, range(part.start, part.stop))
            counts = np.diff(picks.indptr[part.start : part.stop + 1])
            yield part, Batch(self, users[part], counts, rows, similar.part(part), social.part(part))


@dataclass(frozen=True)
class Batch:
    signals: Signals
    users: Array
    counts: Array  # of their ratings
    targets: Csr  # their rows of the factorised matrix
    similar: Votes  # of their own items, for the nearest items
    social: Votes  # of their friends, for what those rated

    @cached_property
    def factors(self) -> Array:
        return self.signals.basis.solve(self.targets)

    @cached_property
    def tastes(self) -> Array:
        """Unit vectors, or zeros."""
        return self.factors / (np.linalg.norm(self.factors, axis=1, keepdims=True) + np.float32(1e-12))

    @cached_property
    def similar_totals(self) -> Csr:
        return tally(self.similar, self.signals.items)

    @cached_property
    def social_totals(self) -> Csr:
        return tally(self.social, self.signals.items)

    @cached_property
    def contexts(self) -> Array:
        return blend.contexts(
            self.counts, np.linalg.norm(self.factors, axis=1) > 0, self.signals.typical_count
        )

    @cached_property
    def weights(self) -> Array:
        """(features, users)"""
        return np.einsum("uc,cf->fu", self.contexts, self.signals.blend_weights, order="C")

    def features(self, pairs: Csr) -> Array:
        """(features, pairs) for each user's row of items."""
        signals, rows, items = self.signals, pairs.row_of_entries(), pairs.indices
        affinity = dots(self.tastes, rows, signals.item_vectors, signals.column_of_item[items])
        return np.stack(
            [
                *blend.taste_features(affinity, signals.inverse_lengths[items]),
                *blend.similar_item_features(totals_at(self.similar_totals, pairs, signals.items)),
                *blend.friend_features(totals_at(self.social_totals, pairs, signals.items)),
                *signals.popularity.take(items, axis=1),
                signals.liking.at(self.users[rows], items),
            ]
        )

    def terms(self, pairs: Csr) -> Array:
        """(features, pairs), which add up to the pairs' scores."""
        return self.features(pairs) * np.repeat(self.weights, pairs.lengths(), axis=1)

    def all_scores(self) -> Array:
        """(users, items): the same sum, with each signal worked out only where it is not zero."""
        signals, weights = self.signals, self.weights
        scores = signals.liking.rows(self.users)
        scores *= weights[blend.LIKING].T
        scores += weights[blend.POPULARITY].T @ signals.popularity[:, :-1]
        with_taste = signals.columns.items
        inverse_lengths = signals.inverse_lengths[with_taste]
        for row, affinity in enumerate(self.tastes @ signals.item_vectors[:-1].T):
            scores[row, with_taste] += weights[blend.TASTE, row] @ blend.taste_features(
                affinity, inverse_lengths
            )
        for place, features_of, totals in [
            (blend.SIMILAR_ITEMS, blend.similar_item_features, self.similar_totals),
            (blend.FRIENDS, blend.friend_features, self.social_totals),
        ]:
            rows = totals.row_of_entries()
            scores[rows, totals.indices] += (weights[place][:, rows] * features_of(totals.values)).sum(axis=0)
        return scores
