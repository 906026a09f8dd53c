"""One pass that finds what is known about each user and item before any factor is fitted.

Traits are what a row's prior mean is regressed on. A profile is what the calibrating layer reads about a
set of ratings: its size, then the log of how much more often than everyone it has each level. An empty set's
profile is zero.
"""

from typing import NamedTuple

import numpy as np

from socialrec_spark.algorithms.plus.ratings import histories
from socialrec_spark.algorithms.plus.ratings.levels import Levels
from socialrec_spark.core.block import SIDES, Block, Side
from socialrec_spark.core.dataset import Dataset
from socialrec_spark.core.statistics import State, Statistics
from socialrec_spark.kernels.jit import Array
from socialrec_spark.kernels.row_sums import product

CONSTANT, SIZE, FIRST_HISTORY = 0, 1, 2  # columns of the traits
PROFILES: dict[str, Side] = {"user_profile": "user", "user_friends_profile": "user", "item_profile": "item"}
SHORT_HISTORY = 20  # ratings
HISTOGRAM_PRIOR = 4  # a histogram starts with this many ratings, spread like everyone's
MOST_PER_FRIEND = 8  # a friend counts for fewer ratings than this, however many they gave


class Survey(NamedTuple):
    traits: dict[Side, Array]
    profiles: State


def trait_count(side: Side, history_rank: int, rank: int) -> int:
    """A user's last traits are the mean of their friends' vectors, which each round fills in."""
    return FIRST_HISTORY + history_rank + (rank + 1 if side == "user" else 0)


def survey(data: Dataset, basis: Array, rank: int) -> Survey:
    sums = data.blocks.sum(_survey_block, (basis, Levels(data.scale)))
    traits = {side: _traits(side, data.counts(side), sums.pop(f"{side}_history"), rank) for side in SIDES}
    users, items = sums["user_histogram"], sums["item_histogram"]
    overall = items.sum(axis=0, dtype=np.float64) + 1
    overall = (overall / overall.sum()).astype(np.float32)
    friends = product(data.graph, users / (1 + data.user_counts[:, None] / MOST_PER_FRIEND))
    profiles = (_profile(histogram, overall) for histogram in (users, friends, items))
    return Survey(traits, dict(zip(PROFILES, profiles, strict=True)))


def _survey_block(block: Block, shared: tuple[Array, Levels]) -> Statistics:
    basis, levels = shared
    user_history, item_history = histories.of_block(block, basis)
    user_histogram, item_histogram = levels.histograms(block.ratings, len(block.items))
    return {
        "user_history": block.rows("user", user_history),
        "user_histogram": block.rows("user", user_histogram),
        "item_history": item_history,
        "item_histogram": item_histogram,
    }


def _traits(side: Side, counts: Array, history: Array, rank: int) -> Array:
    dimensions = history.shape[1]
    traits = np.zeros((len(counts), trait_count(side, dimensions, rank)), np.float32)
    traits[:, CONSTANT], traits[:, SIZE] = 1, np.log1p(counts)
    # A short history says little, and a rare item's mostly points back at its own few raters.
    length = np.sqrt(counts / (counts + SHORT_HISTORY), dtype=np.float32)
    stretch = length / (np.sqrt(np.einsum("ij,ij->i", history, history)) + 1e-20)
    np.multiply(history, stretch[:, None], out=traits[:, FIRST_HISTORY : FIRST_HISTORY + dimensions])
    return traits


def _profile(histogram: Array, overall: Array) -> Array:
    total = (histogram @ np.ones_like(overall))[:, None]
    ratios = (histogram / overall + HISTOGRAM_PRIOR) / (total + HISTOGRAM_PRIOR)
    return np.hstack([np.log1p(total), np.log(ratios)])
