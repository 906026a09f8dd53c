"""Why an item was recommended, read off the terms of its score."""

import numpy as np

from socialrec_spark.algorithms.plus.ranking import blend
from socialrec_spark.algorithms.plus.ranking.signals import FOLLOWED, Batch
from socialrec_spark.core.scorer import Reasons
from socialrec_spark.kernels import sparse, top_k
from socialrec_spark.kernels.jit import Array
from socialrec_spark.kernels.row_sums import dots
from socialrec_spark.kernels.sparse import Csr
from socialrec_spark.kernels.votes import Votes, ballot_weights

NAMED = 3  # friends, and own items, for each recommendation


def reasons(batch: Batch, pairs: Csr, friends_ratings: Csr) -> Reasons:
    """A signal's share is what it adds to the score, over what all the signals that raise the score add."""
    terms = batch.terms(pairs)
    lifts = {name: terms[place].sum(axis=0).clip(0) for name, place in blend.SIGNALS.items()}
    # With nothing in its favour, an item is listed as the most popular that is left.
    lifts["popularity"][sum(lifts.values()) == 0] = 1
    shares = np.column_stack(list(lifts.values()))
    items = batch.signals.items
    own_items = _split(lifts["similarItems"], _votes_for(batch.similar, pairs)).to_scipy(items)
    own_items += _of_items(batch, _split(lifts["taste"], _pulls_toward(batch, pairs))).to_scipy(items)
    friends = _split(lifts["friends"], _votes_for(batch.social, pairs))
    return Reasons(
        shares / shares.sum(axis=1, keepdims=True),
        _strongest(_nameable(friends, batch, pairs, friends_ratings)),
        _strongest(sparse.from_scipy(own_items)),
    )


def _votes_for(votes: Votes, pairs: Csr) -> Csr:
    """A row for each pair: what each of the user's voters adds to the item's total."""
    voters = sparse.take_rows(votes.voters, pairs.row_of_entries())
    weights = ballot_weights(votes.ballots, voters.indices, np.repeat(pairs.indices, voters.lengths()))
    return voters._replace(values=voters.values * weights)


def _pulls_toward(batch: Batch, pairs: Csr) -> Csr:
    """A row for each pair: what each column of the user's row adds to p·q."""
    basis = batch.signals.basis
    pulls = sparse.take_rows(basis.pulls(batch.targets, batch.factors), pairs.row_of_entries())
    # An item without a column has no lift from taste to split, so any column will do.
    columns = np.repeat(batch.signals.column_of_item[pairs.indices], pulls.lengths())
    return pulls._replace(values=pulls.values * dots(basis.whitened, pulls.indices, basis.whitened, columns))


def _split(lifts: Array, parts: Csr) -> Csr:
    """Each pair's lift, divided in proportion to its positive parts."""
    parts = sparse.keep_entries(parts, (parts.values > 0) & np.repeat(lifts > 0, parts.lengths()))
    rows = parts.row_of_entries()
    totals = sparse.row_totals(parts.indptr, parts.values)
    return parts._replace(values=(parts.values / totals[rows] * lifts[rows]).astype(np.float32))


def _of_items(batch: Batch, by_column: Csr) -> Csr:
    items = batch.signals.columns.items.astype(np.int32)
    kept = sparse.keep_entries(by_column, by_column.indices < len(items))
    return kept._replace(indices=items[kept.indices])


def _nameable(friends: Csr, batch: Batch, pairs: Csr, friends_ratings: Csr) -> Csr:
    """Only people whom the user follows, and who liked the item."""
    signals, rows = batch.signals, friends.row_of_entries()
    ties = sparse.locate(signals.ties, batch.users[pairs.row_of_entries()[rows]], friends.indices)
    ratings = friends_ratings.values[sparse.locate(friends_ratings, friends.indices, pairs.indices[rows])]
    is_followed = signals.ties.values[ties] == FOLLOWED
    return sparse.keep_entries(friends, is_followed & signals.feedback.is_liked(ratings))


def _strongest(parts: Csr) -> Array:
    lists = top_k.empty_lists(parts.rows, NAMED)
    top_k.offer_pairs(parts, lists)
    return lists.items
