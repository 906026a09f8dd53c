"""The Gaussian prior of one side's rows, learnt from the data. Its mean is a regression on traits."""

from typing import NamedTuple

import numpy as np

from socialrec_spark.core.block import Side
from socialrec_spark.core.statistics import State
from socialrec_spark.kernels.gaussians import unpack
from socialrec_spark.kernels.jit import Array

FACTOR_VARIANCE, BIAS_VARIANCE = 0.16, 0.2  # where a prior starts, in stars²
STARTING_ROWS = 20  # how many rows that start counts for
RIDGE = 1.5
STEP = 0.6  # of Newton's: both sides' regressions answer the same residuals, and whole steps would overshoot
FEW_RATINGS = 10
MOST_ROWS = 60_000  # the regression reads the first rows, which are a random sample as ids are hashed


class Prior(NamedTuple):
    weights: Array  # (traits, rank + 1); the first trait is the constant 1
    covariance: Array  # (rank + 1, rank + 1)

    @classmethod
    def from_state(cls, state: State, side: Side) -> "Prior":
        return cls(*(state[f"prior_{side}_{name}"] for name in cls._fields))

    def as_state(self, side: Side) -> State:
        return {f"prior_{side}_{name}": values for name, values in zip(self._fields, self, strict=True)}


class Estimates(NamedTuple):
    """Posteriors, as far as the prior needs them."""

    vectors: Array  # (rows, rank + 1) means of [factors, bias]
    certainty: Array  # (rows, 2) share of the prior variance that ratings removed: best-known factor, bias
    total_covariance: Array  # packed, and summed with the weights of `say`


def starting_prior(traits: int, rank: int) -> Prior:
    variances = np.append(np.full(rank, FACTOR_VARIANCE), BIAS_VARIANCE)
    return Prior(np.zeros((traits, rank + 1), np.float32), np.diag(variances))


def say(counts: Array) -> Array:
    """How much each row counts among others. One with few ratings mostly repeats its prior."""
    return (counts / (counts + FEW_RATINGS)).astype(np.float32)


def learn(prior: Prior, traits: Array, rows: Estimates, counts: Array) -> tuple[Prior, Array]:
    """A better prior, and the rows' vectors under it.

    Plain EM would hardly move the weights, since most posterior means are their prior means. Newton's method
    on the marginal likelihood does: the slope is the same, but a row adds curvature only by its certainty.
    """
    gaps = rows.vectors - traits @ prior.weights
    sample, certainty = traits[:MOST_ROWS], rows.certainty[:MOST_ROWS]
    slope = sample.T @ gaps[:MOST_ROWS] - RIDGE * prior.weights
    change = np.empty_like(prior.weights)
    groups = slice(0, -1), slice(-1, None)
    for group, columns in enumerate(groups):
        weighted = sample * np.sqrt(certainty[:, group, None])
        curvature = (weighted.T @ weighted).astype(np.float64) + RIDGE * np.eye(len(change))
        change[:, columns] = STEP * np.linalg.solve(curvature, slope[:, columns])
    # A row follows its prior mean as far as its ratings leave it free to.
    moves = traits @ change
    vectors = rows.vectors + moves
    for group, columns in enumerate(groups):
        moves[:, columns] *= rows.certainty[:, group, None]
    vectors -= moves
    gaps -= moves

    weights, size = say(counts), len(prior.covariance)
    scatter = (gaps.T * weights) @ gaps + unpack(rows.total_covariance, size)
    scatter = scatter + STARTING_ROWS * starting_prior(0, size - 1).covariance
    covariance = (scatter + scatter.T) / 2 / (weights.sum(dtype=np.float64) + STARTING_ROWS)
    return Prior(prior.weights + change, covariance), vectors
