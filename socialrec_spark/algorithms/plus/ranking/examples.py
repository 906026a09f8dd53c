"""What the blend learns from: a capped sample of users, their candidates, and which of those they liked."""

from dataclasses import replace

import numpy as np

from socialrec_spark.algorithms.plus.ranking.blend import PRIOR, Examples
from socialrec_spark.algorithms.plus.ranking.candidates import Retrieval
from socialrec_spark.algorithms.plus.ranking.picks import Feedback
from socialrec_spark.algorithms.plus.ranking.signals import Signals
from socialrec_spark.core.backend import Blocks
from socialrec_spark.core.block import Block
from socialrec_spark.core.dataset import Dataset, Pairs
from socialrec_spark.core.scorer import Factors, with_unknown
from socialrec_spark.core.statistics import State, Statistics
from socialrec_spark.kernels import draws, sparse
from socialrec_spark.kernels.jit import Array

HELD_OUT_SHARE, MOST_HELD_OUT = 0.15, 50_000
MOST_USERS = 12_000
_QUALITY_PRIOR = 5  # ratings at the mean that each item starts with


def hold_out(data: Dataset, seed: int) -> tuple[Dataset, Blocks[Pairs]]:
    return data.split(min(HELD_OUT_SHARE, MOST_HELD_OUT / data.ratings), seed, "blend")


def collect(
    data: Dataset, rest: Dataset, held_out: Blocks[Pairs], state: State, feedback: Feedback, seed: int
) -> Examples:
    """`state` was fitted to `rest`. Friends' ratings come from all of `data`, as when recommending."""
    chance = MOST_USERS / max(int((data.user_counts > rest.user_counts).sum()), 1)
    key = draws.stream(seed, "users of the blend")

    def of_block(parts: tuple[tuple[Block, Block], Pairs], signals: Signals) -> list[Examples]:
        (whole, kept), pairs = parts
        is_drawn = draws.uniform_for_pairs(key, pairs.users, np.zeros_like(pairs.users)) < chance
        wanted = is_drawn & feedback.is_liked(pairs.ratings)
        block = replace(kept, friends_ratings=whole.friends_ratings)
        return _examples(signals, block, Pairs(*(column[wanted] for column in pairs)))

    signals = Signals(state, rest, feedback, _item_quality(rest, feedback))
    blocks = (data.with_friends if data.graph.entries else data.blocks).zip(rest.blocks).zip(held_out)
    pieces = blocks.reduce(of_block, list.__add__, signals)
    none = Examples(
        np.empty((0, len(PRIOR))), np.empty(0, int), np.empty((0, PRIOR.shape[1]), np.float32), np.empty(0)
    )
    return Examples(*map(np.concatenate, zip(none, *pieces, strict=True)))


def _examples(signals: Signals, block: Block, liked_pairs: Pairs) -> list[Examples]:
    users, rows = np.unique(liked_pairs.users, return_inverse=True)
    liked = sparse.from_entries(rows, liked_pairs.items, liked_pairs.ratings, (len(users), signals.items))
    hidden = block.rated_by(users)
    retrieval = Retrieval(signals, 10, signals.counts > 0, int(hidden.lengths().max(initial=0)))
    pieces = []
    for part, batch in signals.batches(block, users, retrieval.work):
        pairs = retrieval.candidates(batch, sparse.slice_rows(hidden, range(part.start, part.stop)))
        rows = pairs.row_of_entries()
        is_liked = sparse.locate(liked, rows + np.int32(part.start), pairs.indices) >= 0
        has_liked = np.bincount(rows[is_liked], minlength=pairs.rows) > 0
        # Active users have more held out, but every user's list matters alike.
        gains = is_liked / np.sqrt(1 + HELD_OUT_SHARE * batch.counts[rows])
        kept = has_liked[rows]
        features = batch.features(pairs).T[kept]
        pieces.append(Examples(batch.contexts[has_liked], pairs.lengths()[has_liked], features, gains[kept]))
    return pieces


def _item_quality(rest: Dataset, feedback: Feedback) -> Factors:
    """Items' mean ratings, in place of the rating half's liking, which has seen what is held out."""

    def totals(block: Block, _: None) -> Statistics:
        stars = feedback.scale.centre(block.ratings.values)
        return {"stars": np.bincount(block.ratings.indices, stars, len(block.items))}

    if feedback.is_implicit:
        return item_liking(rest, np.zeros(rest.items))
    return item_liking(rest, rest.blocks.sum(totals)["stars"] / (rest.item_counts + _QUALITY_PRIOR))


def item_liking(data: Dataset, stars: Array) -> Factors:
    """A liking that is the same for every user."""
    return Factors(np.zeros((data.users + 1, 1), np.float32), with_unknown(stars[:, None]))
