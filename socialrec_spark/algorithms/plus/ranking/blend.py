"""The score: a weighted sum of features of five signals, and how its weights are learnt.

A user's weights are their context times the learnt table, so they change with how much the user has rated.
They maximise the softmax likelihood of held-out liked items among each user's candidates, which is concave.
"""

from typing import NamedTuple

import numpy as np

from socialrec_spark.kernels.jit import Array

# Each signal's place among the features. A feature is zero where its signal has nothing to say.
TASTE, SIMILAR_ITEMS, FRIENDS, POPULARITY, LIKING = (
    slice(0, 3),
    slice(3, 5),
    slice(5, 7),
    slice(7, 10),
    slice(10, 11),
)
SIGNALS = {
    "taste": TASTE,
    "similarItems": SIMILAR_ITEMS,
    "friends": FRIENDS,
    "popularity": POPULARITY,
    "liking": LIKING,
}
# (contexts, features): where the weights stay when there is little to learn from.
PRIOR = np.array(
    [
        [1.0, 0.5, 1.0, 0.3, 0.3, 0.2, 0.3, 0.1, 0.0, 0.0, 0.7],
        [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0],
        [0.0, 0.0, 0.0, 0.5, 0.3, 0.5, 0.3, 0.8, 0.0, 0.0, 0.7],
    ],
    np.float32,
)
PRIOR_PRECISION = 1.0
_MOST_STEPS = 30
_SETTLED = 1e-2  # the gain in log likelihood that is not worth another step


def taste_features(affinity: Array, inverse_length: Array) -> list[Array]:
    """From the product of a user's unit vector with an item's, the longest of which is 1."""
    return [affinity * inverse_length, _saturating(np.maximum(affinity, 0), 0.03), affinity]


def similar_item_features(votes: Array) -> list[Array]:
    return [_saturating(votes, 0.03), _saturating(votes, 0.3)]


def friend_features(votes: Array) -> list[Array]:
    return [_saturating(votes, 0.1), _saturating(votes, 1.0)]


def popularity_features(counts: Array, lengths: Array) -> list[Array]:
    """From the items' numbers of ratings, and the lengths of their vectors."""
    logs = _saturating(counts.astype(np.float32), 1.0)
    return [logs, logs * logs / max(logs.max(), 1), _saturating(lengths, 0.03)]


def _saturating(values: Array, knee: float) -> Array:
    return np.log(1 + values * np.float32(1 / knee))


def contexts(counts: Array, has_taste: Array, typical_count: float) -> Array:
    """(users, 3). Users without a taste vector have weights of their own, since popularity must stand in."""
    activity = np.clip(np.log((counts + 1) / (typical_count + 1)) / 2, -1.5, 1.5)
    return np.column_stack([has_taste, has_taste * activity, ~has_taste]).astype(np.float32)


class Examples(NamedTuple):
    """Users' candidates, one user after another. Each user has at least one with a gain."""

    contexts: Array  # (users, contexts)
    lengths: Array  # (users,)
    features: Array  # (candidates, features)
    gains: Array  # (candidates,) above zero for a held-out item that the user liked


def learn(examples: Examples) -> Array:
    """The most probable weights, by Newton's method with step halving."""
    if not len(examples.lengths):
        return PRIOR.copy()
    likelihood = _Likelihood(examples)
    weights = PRIOR.astype(np.float64)
    loss, chances = likelihood.loss(weights)
    for _ in range(_MOST_STEPS):
        gradient, hessian = likelihood.derivatives(weights, chances)
        step = np.linalg.solve(hessian, gradient.ravel()).reshape(weights.shape)
        if np.vdot(step, gradient) < _SETTLED:
            return (weights - step).astype(np.float32)
        while (trial := likelihood.loss(weights - step))[0] > loss:
            step /= 2
        weights, (loss, chances) = weights - step, trial
    return weights.astype(np.float32)


class _Likelihood:
    """Candidates are padded to one length, so that each sum over a user's is a batched product."""

    def __init__(self, examples: Examples) -> None:
        self.contexts = examples.contexts.astype(np.float64)
        self.is_candidate = np.arange(examples.lengths.max()) < examples.lengths[:, None]
        self.features = np.zeros((*self.is_candidate.shape, PRIOR.shape[1]))
        self.features[self.is_candidate] = examples.features
        gains = np.zeros(self.is_candidate.shape)
        gains[self.is_candidate] = examples.gains
        self.mass = gains.sum(axis=1)
        self.observed = self._summed(gains)

    def _summed(self, shares: Array) -> Array:
        return (shares[:, None] @ self.features)[:, 0]

    def loss(self, weights: Array) -> tuple[float, Array]:
        """The negative log posterior, and each candidate's probability."""
        own = self.contexts @ weights
        scores = np.where(self.is_candidate, (self.features @ own[:, :, None])[..., 0], -np.inf)
        highest = scores.max(axis=1)
        chances = np.exp(scores - highest[:, None])
        totals = chances.sum(axis=1)
        loss = self.mass @ (np.log(totals) + highest) - np.vdot(own, self.observed)
        return loss + PRIOR_PRECISION / 2 * np.square(weights - PRIOR).sum(), chances / totals[:, None]

    def derivatives(self, weights: Array, chances: Array) -> tuple[Array, Array]:
        mean = self._summed(chances)
        gradient = self.contexts.T @ (self.mass[:, None] * mean - self.observed)
        covariance = (self.features * chances[..., None]).transpose(0, 2, 1) @ self.features
        covariance -= mean[:, :, None] * mean[:, None]
        pairs = self.mass[:, None, None] * self.contexts[:, :, None] * self.contexts[:, None]
        hessian = np.tensordot(pairs, covariance, (0, 0)).transpose(0, 2, 1, 3).reshape(PRIOR.size, -1)
        return gradient + PRIOR_PRECISION * (weights - PRIOR), hessian + PRIOR_PRECISION * np.eye(PRIOR.size)
