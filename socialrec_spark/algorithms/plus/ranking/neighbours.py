"""Each item's nearest items: where a walk from it to one of its raters, and on to another pick, ends."""

from collections.abc import Iterator

import numpy as np

from socialrec_spark.algorithms.plus.ranking.picks import damped
from socialrec_spark.core.backend import Mail
from socialrec_spark.core.block import Block, balanced_bounds, range_of
from socialrec_spark.core.dataset import Dataset
from socialrec_spark.core.statistics import Rows, State, Statistics
from socialrec_spark.kernels import draws, sparse, top_k
from socialrec_spark.kernels.friends import batches
from socialrec_spark.kernels.jit import Array
from socialrec_spark.kernels.sparse import Csr
from socialrec_spark.kernels.votes import Votes, offer_totals, tally, thinned

START_DAMPING, RATER_DAMPING, END_DAMPING = 0.5, 0.6, 0.25
MOST_RATERS = 256  # of an item, in expectation
MOST_PICKS = 512  # of a rater
STALE_CHANGE = 0.05  # an item's list is made again once its count has changed by this share
MOST_GROUPS = 8  # of items. Each may need most users' picks, so more groups mean more traffic.
NAMES = ("item_pick_near_items", "item_pick_nearness", "item_pick_listed_count")
_VOTES_AT_ONCE = 2**21


def start(items: int, size: int) -> State:
    return {
        "item_pick_near_items": np.full((items, size), -1, np.int32),
        "item_pick_nearness": np.zeros((items, size), np.float32),
        "item_pick_listed_count": np.zeros(items, np.int32),  # the item's count when its list was made
    }


def as_ballots(state: State) -> Csr:
    """The lists as sorted rows."""
    near = state["item_pick_near_items"]
    rows, places = np.nonzero(near >= 0)
    weights = state["item_pick_nearness"][rows, places]
    return sparse.from_entries(rows, near[rows, places], weights, (len(near), len(near)))


def refresh(data: Dataset, state: State, seed: int) -> State:
    """New lists for the items whose counts have changed."""
    counts, listed = data.item_counts, state["item_pick_listed_count"]
    # The list of an item with one rater could only show that rater their own picks.
    stale = np.flatnonzero((counts > 1) & (np.abs(counts - listed) > STALE_CHANGE * listed))
    if not len(stale) or not state["item_pick_near_items"].shape[1]:
        return state
    found = _nearest(data, stale, state["item_pick_near_items"].shape[1], seed)
    new = {name: state[name].copy() for name in NAMES}
    new["item_pick_near_items"][stale] = found["items"]
    new["item_pick_nearness"][stale] = found["nearness"] * damped(counts[stale], START_DAMPING)[:, None]
    new["item_pick_listed_count"][stale] = counts[stale]
    return new


def _nearest(data: Dataset, starts: Array, size: int, seed: int) -> State:
    """Each group of `starts` is sent a sample of its raters, with their picks."""
    chance = np.zeros(data.items, np.float32)
    chance[starts] = np.minimum(MOST_RATERS / data.item_counts[starts], 1)
    groups = min(data.blocks.count, MOST_GROUPS)
    bounds = balanced_bounds((chance * data.item_counts)[starts], groups)
    key = draws.stream(seed, "raters of an item")

    def send(block: Block, shared: tuple[Array, Array]) -> Iterator[tuple[int, tuple[Csr, Csr]]]:
        starts, chance = shared
        ratings, lengths = block.ratings, block.ratings.lengths()
        rows, chances = ratings.row_of_entries(), chance[ratings.indices]
        drawn = draws.uniform_for_pairs(key, rows + np.int32(block.users.start), ratings.indices) < chances
        # A long row's picks are thinned, so those that stay count for more.
        weights = damped(lengths, RATER_DAMPING) * np.ceil(lengths / MOST_PICKS).astype(np.float32)
        walks = sparse.keep_entries(ratings._replace(values=weights[rows]), drawn)
        walks = walks._replace(values=walks.values / chance[walks.indices]).to_scipy(len(chance))
        picks = thinned(ratings, MOST_PICKS)
        for number in range(groups):
            group = range_of(bounds, number)
            to_group = walks[:, starts[group.start : group.stop]]
            raters = np.flatnonzero(np.diff(to_group.indptr)).astype(np.int32)
            theirs = sparse.take_rows(picks, raters)._replace(values=np.empty(0, np.float32))
            yield number, (sparse.from_scipy(to_group[raters]), theirs)

    def search(mail: Mail, shared: tuple[Array, Array]) -> Statistics:
        starts, end_weights = shared
        group = range_of(bounds, mail.number)
        walks, picks = (sparse.stack(list(pieces)) for pieces in zip(*mail.pieces, strict=True))
        votes = Votes(sparse.transpose(walks, len(group)), picks)
        own = starts[group.start : group.stop].astype(np.int32)
        itself = Csr(np.arange(len(own) + 1), own, np.ones(len(own), np.float32))
        lists = top_k.empty_lists(len(group), size)
        for part in batches(votes.costs() + 1, _VOTES_AT_ONCE):
            hidden = sparse.slice_rows(itself, range(part.start, part.stop))
            totals = tally(votes.part(part), len(end_weights))
            offer_totals(totals, end_weights, hidden, top_k.Lists(lists.items[part], lists.scores[part]))
        return {"items": Rows(group.start, lists.items), "nearness": Rows(group.start, lists.scores.clip(0))}

    mail = data.blocks.shuffle(send, groups, (starts, chance))
    found = mail.sum(search, (starts, damped(data.item_counts, END_DAMPING)))
    mail.release()
    return found
