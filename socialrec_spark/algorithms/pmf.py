"""Probabilistic matrix factorisation (Salakhutdinov and Mnih, 2008): a rating, in stars, is p_u·q_i.

The loss is Σ (r - p_u·q_i)² + λ Σ |p_u - m_p|² + λ Σ |q_i - m_q|². Shrinking toward the learnt means m, and
not toward zero, is what lets a model with no biases predict for an item with one rating, or with none.
State: `*_vectors`, whose bias column stays zero, and `mean_user` and `mean_item`.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from socialrec_spark.algorithms.alternating import (
    Alternating,
    centred_ratings,
    starting_vectors,
    without_side,
)
from socialrec_spark.core.algorithm import Round
from socialrec_spark.core.block import SIDES, Block, Side
from socialrec_spark.core.dataset import Dataset
from socialrec_spark.core.scale import Scale
from socialrec_spark.core.scorer import Factors, FactorScorer, Scorer, with_unknown
from socialrec_spark.core.settings import setting
from socialrec_spark.core.statistics import State
from socialrec_spark.kernels.gaussians import RowSums, solve_rows
from socialrec_spark.kernels.jit import Array
from socialrec_spark.kernels.sparse import Csr

STARTING_SPREAD = 0.3
# The share of a mean that stays at its start. Free means would grow for ever, since long ones let small
# departures from them act as biases that nothing shrinks.
MEAN_ANCHOR = 0.1


@dataclass(frozen=True, kw_only=True)
class ProductModel(Alternating):
    """What the models that predict p_u·q_i share, whatever their prior."""

    rank: int = setting(10, "Factors for each user and item.", at_least=1, at_most=256, search=(5, 10, 20))

    def starting_mean(self, scale: Scale) -> Array:
        """Its square is the mean rating. Lying along one axis, it keeps a hub's system well conditioned."""
        return np.sqrt(scale.mean_stars) * np.eye(1, self.rank)[0]

    def start(self, data: Dataset) -> State:
        state = starting_vectors(data, self.rank, self.seed, -STARTING_SPREAD, STARTING_SPREAD)
        mean = self.starting_mean(data.scale).astype(np.float32)
        for side in SIDES:
            factors = state[f"{side}_vectors"][:, :-1]
            # Noise along the mean would be noise in every first prediction.
            factors -= np.outer(factors @ mean, mean / (mean @ mean))
            factors += mean
            state[f"mean_{side}"] = mean
        return state

    def targets(self, block: Block, now: Round) -> Sequence[Csr]:
        ratings = centred_ratings(block, now)
        return [ratings._replace(values=ratings.values + np.float32(now.scale.mean_stars))]

    def shared(self, state: State, data: Dataset) -> State:
        return without_side(state, data.cut)


@dataclass(frozen=True, kw_only=True)
class PMF(ProductModel):
    max_iter: int = setting(10, "Rounds of training.", at_least=1)
    reg_param: float = setting(
        18.0, "λ: the pull of each row toward its side's mean.", above=0, search=(5.0, 10.0, 18.0, 30.0)
    )

    def shift(self, sums: RowSums, mean: Array) -> Array:
        """The right-hand side of each row's system."""
        return sums.residual_features[:, :-1] + np.float32(self.reg_param) * mean

    def solve(self, gram: Array, shift: Array, diagonal: Array | None = None) -> Array:
        return solve_rows(gram, shift, self.reg_param * np.eye(self.rank), diagonal=diagonal).mean

    def update(self, now: Round, side: Side, rows: slice, sums: RowSums) -> State:
        return {"vectors": with_bias(self.solve(sums.gram, self.shift(sums, now.state[f"mean_{side}"])))}

    def global_step(self, data: Dataset, now: Round, sums: State) -> State:
        new = super().global_step(data, now, sums)
        return new | self.means(data, new)

    def means(self, data: Dataset, state: State) -> State:
        return {f"mean_{side}": self.learnt_mean(data.scale, state[f"{side}_vectors"]) for side in SIDES}

    def learnt_mean(self, scale: Scale, vectors: Array) -> Array:
        mean = np.einsum("ij->j", vectors, dtype=np.float64)[:-1] / len(vectors)
        return (mean + MEAN_ANCHOR * (self.starting_mean(scale) - mean)).astype(np.float32)

    def scorer(self, state: State, data: Dataset) -> Scorer:
        return product_scorer(data.scale, *(factors_with_mean(state, side) for side in SIDES))


def with_bias(factors: Array, bias: float = 0.0) -> Array:
    vectors = np.full((len(factors), factors.shape[1] + 1), bias, np.float32)
    vectors[:, :-1] = factors
    return vectors


def factors_with_mean(state: State, side: Side) -> Array:
    """A side's factors and then its mean, which stands for an unknown id."""
    return with_unknown(state[f"{side}_vectors"][:, :-1], state[f"mean_{side}"])


def product_scorer(scale: Scale, users: Array, items: Array) -> Scorer:
    """For factors whose product is in stars, with a last row for unknown ids."""
    return FactorScorer(scale, Factors(with_bias(users), with_bias(items, -scale.mean_stars)))
