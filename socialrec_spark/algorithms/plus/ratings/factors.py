"""Variational Bayes for r = b_u + b_i + p_u·q_i + noise.

The state has each side's `vectors` and `certainty` (see `priors.Estimates`), and the packed `covariance`
of the side that the blocks are not cut by; the other side's never leaves its block. `user_noise` is the
variance of a user's residuals as a multiple of everyone's.
"""

from functools import reduce
from typing import NamedTuple

import numpy as np

from socialrec_spark.algorithms.plus.ratings import priors
from socialrec_spark.algorithms.plus.ratings.priors import Estimates, Prior
from socialrec_spark.algorithms.plus.ratings.sums import Sums, UncertainTerms
from socialrec_spark.algorithms.plus.ratings.survey import (
    CONSTANT,
    FIRST_HISTORY,
    SIZE,
    trait_count,
)
from socialrec_spark.core.block import SIDES, Block, Side, opposite
from socialrec_spark.core.dataset import Dataset
from socialrec_spark.core.scale import Scale
from socialrec_spark.core.scorer import Factors, dot_table, with_unknown
from socialrec_spark.core.statistics import Rows, State, Statistics, add
from socialrec_spark.kernels import draws
from socialrec_spark.kernels.gaussians import Posterior, RowSums, packed_size, solve_rows
from socialrec_spark.kernels.jit import Array
from socialrec_spark.kernels.row_sums import pair_dots, product
from socialrec_spark.kernels.sparse import row_totals

STARTING_NOISE = 0.8
NOISE_PRIOR = 15  # ratings' worth of belief in a noise level before seeing any
SEED_DEVIATION, SIZE_DEVIATION = 0.2, 0.3  # of the starting factors
FRIENDS_PRIOR = 2  # imaginary friends whose vectors are zero


class Shared(NamedTuple):
    """What a block needs to solve its own side."""

    scale: Scale
    prior_means: Array
    prior_covariance: Array
    other: Posterior
    noise: float
    user_noise: Array


def start(data: Dataset, rank: int, history_rank: int) -> State:
    state = {"noise": np.asarray(STARTING_NOISE), "user_noise": np.ones(data.users, np.float32)}
    for side in SIDES:
        rows = len(data.counts(side))
        state[f"{side}_vectors"] = np.zeros((rows, rank + 1), np.float32)
        state[f"{side}_certainty"] = np.zeros((rows, 2), np.float32)
        if side != data.cut:
            state[f"{side}_covariance"] = np.zeros((rows, packed_size(rank + 1)), np.float32)
        state |= priors.starting_prior(trait_count(side, history_rank, rank), rank).as_state(side)
    return state


def seeded(state: State, data: Dataset, traits: dict[Side, Array], seed: int) -> State:
    """Start the factors where ratings are likely to have structure, which saves many rounds.

    The side that the first round reads starts from its histories, as those who pick alike tend to rate alike.
    The last factor's prior follows an item's popularity, and the one before it a user's activity.
    """
    state, read_first = dict(state), opposite(data.cut)
    vectors = np.zeros_like(state[f"{read_first}_vectors"])
    rank = vectors.shape[1] - 1
    history = traits[read_first][:, FIRST_HISTORY:][:, : min(rank, state["item_basis"].shape[1])]
    mean, deviation = _moments(history, data.counts(read_first))
    vectors[:, :-1] = draws.normal(draws.stream(seed, "rating factors"), 0, len(vectors), rank)
    vectors[:, : history.shape[1]] = (history - mean) / (deviation + 0.01)
    vectors *= SEED_DEVIATION
    for factor, side in zip(reversed(range(rank)), reversed(SIDES), strict=False):
        prior = Prior.from_state(state, side)
        weights = prior.weights.copy()
        mean, deviation = _moments(traits[side][:, SIZE], data.counts(side))
        weights[SIZE, factor] = SIZE_DEVIATION / (deviation + 0.1)
        weights[CONSTANT, factor] = -mean * weights[SIZE, factor]
        state |= prior._replace(weights=weights).as_state(side)
        vectors[:, factor] = traits[side] @ weights[:, factor] if side == read_first else 0
    return state | {f"{read_first}_vectors": vectors}


def _moments(values: Array, counts: Array) -> tuple[Array, Array]:
    """The mean and standard deviation of rows, each counted once for every rating."""
    shares = (counts / max(counts.sum(), 1)).astype(np.float32)
    mean = shares @ values
    return mean, np.sqrt(shares @ (values - mean) ** 2)


def advance(data: Dataset, traits: dict[Side, Array], state: State, learns_priors: bool) -> State:
    """One pass over the ratings, which updates both sides."""
    own, other = data.cut, opposite(data.cut)
    traits["user"][:, -state["user_vectors"].shape[1] :] = _friends_mean(data, state["user_vectors"])
    prior = {side: Prior.from_state(state, side) for side in SIDES}
    shared = Shared(
        data.scale,
        traits[own] @ prior[own].weights,
        prior[own].covariance,
        Posterior(state[f"{other}_vectors"], state[f"{other}_covariance"]),
        float(state["noise"]),
        state["user_noise"],
    )
    sums = data.training_blocks.sum(_local_step, shared)
    other_sums = RowSums(sums["sums"], len(shared.prior_covariance) - 1)
    solved = solve(other_sums, traits[other] @ prior[other].weights, prior[other].covariance, shared.noise)
    rows = {
        own: Estimates(*(sums[name] for name in Estimates._fields)),
        other: _summarise(solved, prior[other].covariance, data.counts(other)),
    }

    errors = sums["squared_errors"]
    typical = (errors.sum() + STARTING_NOISE) / (data.ratings + 1)
    user_noise = (errors / typical + NOISE_PRIOR) / (data.user_counts + NOISE_PRIOR)
    state = state | {f"{other}_covariance": solved.covariance, "user_noise": user_noise.astype(np.float32)}
    for side in SIDES:
        state[f"{side}_vectors"], state[f"{side}_certainty"], _ = rows[side]
        if learns_priors:
            learnt, state[f"{side}_vectors"] = priors.learn(
                prior[side], traits[side], rows[side], data.counts(side)
            )
            state |= learnt.as_state(side)
    if learns_priors:
        # Residuals are too small by the degrees of freedom that the rows have used.
        used = float(sums["freedom"]) + _freedom(solved, prior[other].covariance)
        free = max(data.ratings - used, data.ratings / 2)
        state["noise"] = np.asarray((errors.sum() + STARTING_NOISE * NOISE_PRIOR) / (free + NOISE_PRIOR))
    return state


def liking(state: State) -> Factors:
    """An unknown id has only the constant trait."""
    return Factors(
        *(
            with_unknown(state[f"{side}_vectors"], Prior.from_state(state, side).weights[CONSTANT])
            for side in SIDES
        )
    )


def _friends_mean(data: Dataset, vectors: Array) -> Array:
    weights = priors.say(data.user_counts)[:, None]
    sums = product(data.graph, np.hstack([vectors * weights, weights]))
    return sums[:, :-1] / (sums[:, -1:] + FRIENDS_PRIOR)


def _local_step(block: Block, shared: Shared) -> Statistics:
    own, other = block.cut, opposite(block.cut)
    ratings = block.ratings._replace(values=shared.scale.centre(block.ratings.values))
    rank, noise = len(shared.prior_covariance) - 1, shared.user_noise[:, None]
    known = UncertainTerms.of(shared.other, noise if other == "user" else None)
    known_table = dot_table(other, shared.other.mean)
    other_sums, parts = Sums.zeros(len(known.with_bias), rank), list[Statistics]()
    for rows, (pairs,) in block.parts([ratings], known.plain.moments.shape[1]):
        sums = known.add_to(Sums.zeros(rows.stop - rows.start, rank), own, pairs)
        solved = solve(sums.settled(), shared.prior_means[rows], shared.prior_covariance, shared.noise)
        UncertainTerms.of(solved, noise[rows] if own == "user" else None).add_to(other_sums, other, pairs)
        counts = pairs.lengths() if own == "user" else np.bincount(pairs.indices, minlength=len(block.items))
        tables = {own: dot_table(own, solved.mean), other: known_table}
        errors = pairs.values - pair_dots(pairs, tables["user"], tables["item"])
        estimates = _summarise(solved, shared.prior_covariance, counts)
        parts.append(
            {
                "vectors": Rows(rows.start, estimates.vectors),
                "certainty": Rows(rows.start, estimates.certainty),
                "total_covariance": estimates.total_covariance,
                "freedom": _freedom(solved, shared.prior_covariance),
                "squared_errors": Rows(
                    rows.start if own == "user" else 0, row_totals(pairs.indptr, errors * errors)
                ),
            }
        )
    return reduce(add, parts) | {"sums": other_sums.settled().table}


def solve(sums: RowSums, prior_means: Array, prior_covariance: Array, noise: float) -> Posterior:
    precision = np.linalg.inv(prior_covariance).astype(np.float32)
    shift = sums.residual_features / noise + prior_means @ precision
    return solve_rows(sums.gram, shift, precision, weight=1 / noise, covariance=True)


def _explained(posterior: Posterior, prior_covariance: Array) -> Array:
    """(rank + 1, rows) shares of the prior variances that the ratings removed."""
    diagonal = [packed_size(size + 1) - 1 for size in range(len(prior_covariance))]
    return np.maximum(
        1 - posterior.covariance.T[diagonal] / prior_covariance.diagonal().astype(np.float32)[:, None], 0
    )


def _freedom(posterior: Posterior, prior_covariance: Array) -> float:
    return float(_explained(posterior, prior_covariance).sum(dtype=np.float64))


def _summarise(posterior: Posterior, prior_covariance: Array, counts: Array) -> Estimates:
    explained = _explained(posterior, prior_covariance)
    certainty = np.stack([explained[:-1].max(axis=0, initial=0), explained[-1]], axis=1)
    return Estimates(posterior.mean, certainty, priors.say(counts) @ posterior.covariance)
