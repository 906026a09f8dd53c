"""Metrics as sums over blocks, on either back end. Every test row counts.

Ranking covers the whole catalogue less the user's training items, and is averaged over the users who have a
relevant test rating. Ties go by the hashes of the items' ids, which owe nothing to the test data.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from socialrec_spark.core.backend import Blocks
from socialrec_spark.core.block import Block
from socialrec_spark.core.dataset import Dataset, Pairs
from socialrec_spark.core.scorer import DENSE_CELLS, Scorer, hide
from socialrec_spark.core.statistics import State, Statistics
from socialrec_spark.kernels import sparse, top_k
from socialrec_spark.kernels.friends import batches
from socialrec_spark.kernels.jit import Array
from socialrec_spark.kernels.sparse import Csr

MAIN_GROUPS = ("all", "warm", "cold")
# By the user's number of training ratings: name, least and most.
ACTIVITY = (("0", 0, 0), ("1-4", 1, 4), ("5-19", 5, 19), ("20-99", 20, 99), ("100+", 100, np.inf))
FEW_WITH_FRIEND = "under 5, with a friend"
GROUPS = (*MAIN_GROUPS, *(name for name, _, _ in ACTIVITY), FEW_WITH_FRIEND)
MOST_FULL_LIST_CELLS = 2e10  # users × items past which the full-list NDCG is computed only on request
_ROWS_AT_ONCE = 2**21

Metrics = dict[str, float | None]


@dataclass(frozen=True)
class Task:
    scorer: Scorer
    k: int
    full_list: bool
    has_friend: Array  # (users + 1,)
    unseen_items: int  # distinct test items that training lacks

    def blocks_of(self, data: Dataset) -> Blocks[Block]:
        needs_friends = self.scorer.predicts_from_friends or (self.k and self.scorer.ranks_from_friends)
        return data.with_friends if needs_friends else data.blocks


class _Relevant(NamedTuple):
    """The distinct relevant pairs of a block, by user."""

    users: Array  # (users,) distinct
    pairs: Csr  # a row for each of `users`
    groups: Array  # (len(GROUPS), pairs) masks


def measure(
    data: Dataset,
    scorer: Scorer,
    test: Blocks[Pairs],
    k: int | None = 10,
    full_list: bool = False,
    unseen_items: int = 0,
) -> dict[str, Metrics]:
    """Metrics for each of `GROUPS`; None where a group has no rows for it. With k of None, only errors.

    `test` is cut like `data.blocks`. Each id that training lacks has a negative number of its own,
    and such users belong to block 0.
    """
    task = Task(scorer, k or 0, full_list, np.append(data.graph.lengths() > 0, False), unseen_items)
    sums = task.blocks_of(data).zip(test).sum(_block_sums, task)
    return {name: metrics_of(sums, group, task) for group, name in enumerate(GROUPS)}


def metrics_of(sums: State, group: int, task: Task) -> Metrics:
    def mean(name: str, count: str) -> float | None:
        return float(sums[name][group] / sums[count][group]) if name in sums and sums[count][group] else None

    squared, users = mean("squared", "rows"), int(sums["users"][group]) if task.k else 0
    return {
        "rows": int(sums["rows"][group]),
        "mae": mean("absolute", "rows"),
        "rmse": None if squared is None else squared**0.5,
        "users": users,
        "ndcg": mean("ndcg", "users"),
        "recall": mean("recall", "users"),
        "coverage": float(np.mean(sums["listed"][group])) if users else None,
        "fullNdcg": mean("full_ndcg", "users"),
    }


def _block_sums(both: tuple[Block, Pairs], task: Task) -> Statistics:
    block, test = both
    count = len(test.users) // _ROWS_AT_ONCE + 1
    # Each part is a run of users, whose rows of the model lie together. Unknown users join the first.
    parts = np.maximum(test.users - block.users.start, 0) // (len(block.users) // count + 1)
    return {**of_all_parts(sums_by_part(block, test, parts, count, task))}


def sums_by_part(block: Block, test: Pairs, parts: Array, count: int, task: Task) -> State:
    """Each sum as (count, groups), and the items `listed` in any part. A user's rows must share a part."""
    each, listed = [], np.zeros((len(GROUPS), task.scorer.items), bool)
    for rows in _rows_by_part(parts, count):
        sums = _sums(block, Pairs(*(column[rows] for column in test)), task)
        listed |= np.asarray(sums.pop("listed", False))
        each.append(sums)
    return {"listed": listed, **{name: np.array([sums[name] for sums in each], float) for name in each[0]}}


def _rows_by_part(parts: Array, count: int) -> Sequence[Array | slice]:
    if count == 1:
        return [slice(None)]  # copies nothing
    starts, order = sparse.group(parts.astype(np.int32), count)
    return np.split(order, starts[1:-1])


def of_all_parts(sums: State) -> State:
    return {name: values if name == "listed" else values.sum(axis=0) for name, values in sums.items()}


def _sums(block: Block, test: Pairs, task: Task) -> Statistics:
    users, items, scorer = np.maximum(test.users, -1), np.maximum(test.items, -1), task.scorer
    counts = np.append(block.ratings.lengths(), 0)[block.local(users)]
    is_warm = (counts > 0) & (items >= 0)
    by_activity = [(least <= counts) & (counts <= most) for _, least, most in ACTIVITY]
    groups = np.array(
        [np.ones_like(is_warm), is_warm, ~is_warm, *by_activity, (counts < 5) & task.has_friend[users]]
    )
    sums: Statistics = {"rows": groups.sum(axis=1)}
    if scorer.predicts_ratings:
        errors = scorer.describe(block, users, items)["prediction"].astype(float) - test.ratings
        sums["absolute"] = np.array([np.abs(errors[group]).sum() for group in groups])
        sums["squared"] = np.array([np.square(errors[group]).sum() for group in groups])
    if task.k:
        sums |= _ranking_sums(block, _relevant(test, groups, scorer.scale.liked_above), task)
    return sums


def _relevant(test: Pairs, groups: Array, threshold: float) -> _Relevant:
    liked = np.flatnonzero(test.ratings > np.float32(threshold))
    keys = test.users[liked].astype(np.int64) * 2**32 + test.items[liked]
    rows = liked[np.unique(keys, return_index=True)[1]]
    users, lengths = np.unique(test.users[rows], return_counts=True)
    pairs = Csr(sparse.offsets(lengths), test.items[rows], test.ratings[rows])
    return _Relevant(np.maximum(users, -1), pairs, groups[:, rows])


def _ranking_sums(block: Block, relevant: _Relevant, task: Task) -> Statistics:
    """DCG = Σ 1 / log2(rank + 1) over relevant items; NDCG divides by its best value; recall = found / relevant."""
    scorer, users, pairs = task.scorer, relevant.users, relevant.pairs
    hidden, owner = block.rated_by(users), pairs.row_of_entries()
    lists = scorer.best(block, users, min(task.k, scorer.items), hidden, np.ones(scorer.items, bool))
    gains = np.zeros(pairs.entries)
    for place, listed in enumerate(lists.items.T):
        gains[(listed[owner] == pairs.indices) & (pairs.indices >= 0)] = discount(place + 1)
    ideal = np.append(0, np.cumsum(discount(np.arange(1, pairs.lengths().max(initial=0) + 1))))
    full_gains = discount(_full_ranks(block, relevant, hidden, task)) if task.full_list else None

    def of_group(group: Array) -> dict[str, Array | float]:
        wanted = np.bincount(owner[group], minlength=len(users))
        counted = wanted > 0

        def per_user(values: Array, best: Array) -> float:
            return np.sum(np.bincount(owner[group], values[group], len(users))[counted] / best[counted])

        listed = np.zeros(scorer.items + 1, bool)
        listed[lists.items[counted]] = True
        return {
            "users": counted.sum(),
            "ndcg": per_user(gains, ideal[np.minimum(wanted, task.k)]),
            "recall": per_user(gains > 0, wanted),
            "listed": listed[:-1],
        } | ({} if full_gains is None else {"full_ndcg": per_user(full_gains, ideal[wanted])})

    by_group = [of_group(group) for group in relevant.groups]
    return {name: np.array([sums[name] for sums in by_group]) for name in by_group[0]}


def discount(rank: Array | int) -> Array:
    return 1 / np.log2(rank + 1)


def _full_ranks(block: Block, relevant: _Relevant, hidden: Csr, task: Task) -> Array:
    """Each relevant item's place in its user's whole list, for equations 13-14 of the SPMF-MNAR paper."""
    scorer, pairs = task.scorer, relevant.pairs
    is_known = pairs.indices >= 0
    known, unseen = sparse.keep_entries(pairs, is_known), sparse.keep_entries(pairs, ~is_known)
    places = [np.empty(0)]
    for part in batches(np.full(pairs.rows, scorer.items), DENSE_CELLS):
        rows, scores = range(part.start, part.stop), scorer.scores(block, relevant.users[part])
        hide(scores, sparse.slice_rows(hidden, rows))
        places.append(top_k.ranks(scores, sparse.slice_rows(known, rows)))
    ranks = np.empty(pairs.entries)
    ranks[is_known] = np.concatenate(places)
    # Unseen items tie, after every known one. Each takes its expected place among them.
    owner = unseen.row_of_entries()
    ordinal = np.arange(unseen.entries) - unseen.indptr[owner] + 1
    spacing = (np.maximum(task.unseen_items, unseen.lengths()) + 1) / (unseen.lengths() + 1)
    ranks[~is_known] = (scorer.items - hidden.lengths())[owner] + ordinal * spacing[owner]
    return ranks
