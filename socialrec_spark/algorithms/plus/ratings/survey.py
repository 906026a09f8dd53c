"""What is known about each user and item before any factor is fitted.

A user's *history* is the direction, in a few dimensions, of the set of items that the user rated, whatever the
ratings were. An item's is that of its raters. The dimensions are the leading singular vectors of who rated what.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from socialrec_spark.algorithms.plus.ratings.levels import Levels
from socialrec_spark.core.block import SIDES, Block, Side
from socialrec_spark.core.dataset import Dataset
from socialrec_spark.core.statistics import State, Statistics
from socialrec_spark.kernels import draws
from socialrec_spark.kernels.jit import Array
from socialrec_spark.kernels.lanes import as_table, zero_table
from socialrec_spark.kernels.row_sums import multiply
from socialrec_spark.kernels.sparse import Csr

DAMPING = 10.0  # added to counts, so that tiny islands of the data do not take the leading dimensions
SHORT_HISTORY = 20
HISTORY = slice(2, None)  # among the traits
HISTOGRAM_PRIOR = 4.0  # a histogram starts with this many ratings, spread like everyone's


class Survey(NamedTuple):
    traits: dict[Side, Array]  # what a row's prior mean is regressed on: 1, its count and its history
    profiles: State  # what the calibrating layer reads: counts and histograms, all zero for an unknown id


def random_basis(items: int, width: int, seed: int) -> Array:
    return draws.uniform(draws.stream(seed, "history basis"), 0, items, width).astype(np.float32) - 0.5


def refine_basis(data: Dataset, basis: Array) -> Array:
    """One step of orthogonal iteration on (items, width)."""
    damping = _damping(data.item_counts)
    stepped = data.blocks.sum(_there_and_back, basis)["item_history"] * damping
    gram = (stepped.T @ stepped).astype(np.float64)
    # The jitter fades out the dimensions that tiny data does not have.
    gram += np.eye(len(gram)) * (1e-4 * gram.diagonal().max(initial=0) + 1e-30)
    whitening = solve_triangular(np.linalg.cholesky(gram), np.eye(len(gram)), lower=True)
    return stepped @ whitening.T.astype(np.float32) * damping


def _damping(counts: Array) -> Array:
    return (counts[:, None].astype(np.float32) + DAMPING) ** -0.5


def _histories(block: Block, basis: Array) -> tuple[Array, Array]:
    rated = block.ratings._replace(values=np.ones(block.ratings.entries, np.float32))
    width = basis.shape[1]
    users = multiply(rated, as_table(basis), zero_table(rated.rows, width))
    users *= _damping(rated.lengths()) ** 2
    items = multiply(rated, users, zero_table(len(basis), width), transposed=True)
    return users[:, :width], items[:, :width]


def _there_and_back(block: Block, basis: Array) -> Statistics:
    return {"item_history": _histories(block, basis)[1]}


def _survey_block(block: Block, shared: tuple[Array, Levels]) -> Statistics:
    basis, levels = shared
    user_history, item_history = _histories(block, basis)
    user_histogram, item_histogram = levels.histograms(block.ratings, len(block.items))
    return {
        "user_history": block.rows("user", user_history),
        "user_histogram": block.rows("user", user_histogram.astype(np.float32)),
        "item_history": item_history,
        "item_histogram": item_histogram.astype(np.float32),
    }


def survey(data: Dataset, basis: Array) -> Survey:
    sums = data.blocks.sum(_survey_block, (basis, Levels(data.scale)))
    overall = sums["item_histogram"].sum(axis=0, dtype=np.float64) + 1
    overall = (overall / overall.sum()).astype(np.float32)
    traits, profiles = {}, {}
    for side in SIDES:
        size = np.log1p(data.counts(side), dtype=np.float32)[:, None]
        history = sums.pop(f"{side}_history")
        # A short history says little, and an item's would mostly point back at its few raters.
        length = np.sqrt(data.counts(side) / (data.counts(side) + SHORT_HISTORY), dtype=np.float32)
        history *= (length / (np.sqrt(np.einsum("ij,ij->i", history, history)) + 1e-20))[:, None]
        traits[side] = np.hstack([np.ones_like(size), size, history])
        columns = [size, _log_ratios(sums[f"{side}_histogram"], overall)]
        if side == "user":
            # A friend counts for at most a few ratings, however many they gave.
            capped = sums["user_histogram"] / (1 + data.user_counts[:, None].astype(np.float32) / 8)
            columns.append(np.log1p(data.graph.lengths(), dtype=np.float32)[:, None])
            columns.append(_log_ratios(friends_sum(data.graph, capped), overall))
        profiles[f"{side}_profile"] = np.hstack(columns)
    return Survey(traits, profiles)


def profile_width(side: Side, levels: int) -> int:
    return (1 + levels) * (2 if side == "user" else 1)


def friends_sum(graph: Csr, rows: Array) -> Array:
    return multiply(graph, as_table(rows), zero_table(*rows.shape))[:, : rows.shape[1]]


def _log_ratios(histogram: Array, overall: Array) -> Array:
    """How much more often than everyone each row gives each level."""
    c = HISTOGRAM_PRIOR
    total = histogram @ np.ones_like(overall)
    return np.log((histogram / overall + c) / (total[:, None] + c))
