"""Ratings with planted taste, which friends share, on the in-process back end."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from socialrec_spark.core.dataset import Dataset, Pairs, local_dataset
from socialrec_spark.core.training import train
from socialrec_spark.kernels import sparse


class Planted(NamedTuple):
    data: Dataset
    test: Pairs
    cold_test: Pairs  # of users who have friends and no training ratings


def planted(users=900, items=150, per_user=25, groups=6, friends=8, blocks=1, seed=0, without=False):
    """Users fall into groups that share most of their taste and leniency, and nine in ten of their edges.

    Every tenth user has no training rating, nor have those in the mask `without`.
    Embeddings are a noisy code of the group.
    """
    random = np.random.default_rng(seed)
    group = np.arange(users) // -(-users // groups)
    traits = 0.9 * random.standard_normal((groups, 4))[group] + 0.4 * random.standard_normal((users, 4))
    item_traits = random.standard_normal((items, 4))
    stars = 3.3 + 0.35 * (traits[:, :1] + item_traits[:, 0] + traits[:, 1:] @ item_traits[:, 1:].T)
    stars = np.clip(np.rint(stars + 0.4 * random.standard_normal(stars.shape)), 1, 5).astype(np.float32)

    draw = random.random(stars.shape) * items / per_user
    is_cold = ((np.arange(users) % 10 == 9) | without)[:, None]

    def pairs(mask):
        rows, columns = np.nonzero(mask)
        return Pairs(rows.astype(np.int32), columns.astype(np.int32), stars[mask])

    together = group[:, None] == group
    chance = friends / users * np.where(together, 0.9 * groups, 0.1)
    sources, targets = np.nonzero((random.random((users, users)) < chance) & ~np.eye(users, dtype=bool))
    weights = random.uniform(0.5, 1, len(sources)).astype(np.float32)
    follows = sparse.from_entries(sources, targets, weights, (users, users))
    embeddings = random.standard_normal((groups, 16))[group] + 0.5 * random.standard_normal((users, 16))
    data = local_dataset(pairs((draw < 1) & ~is_cold), (users, items), follows, blocks)
    held_out = (draw >= 1) & (draw < 1.5)
    return Planted(
        replace(data, embeddings=embeddings.astype(np.float32)),
        pairs(held_out & ~is_cold),
        pairs(held_out & is_cold),
    )


def shuffled(data, seed=0):
    """The same graph and embeddings, dealt out to other users."""
    order = np.random.default_rng(seed).permutation(data.users).astype(np.int32)
    follows = data.follows
    edges = order[follows.row_of_entries()], order[follows.indices], follows.values
    return replace(
        data, follows=sparse.from_entries(*edges, (data.users,) * 2), embeddings=data.embeddings[order]
    )


def fitted(algorithm, data):
    return algorithm.scorer(train(algorithm, data).state, data)


def rmse(scorer, pairs):
    errors = scorer.describe(None, pairs.users, pairs.items)["prediction"] - pairs.ratings
    return float(np.sqrt(np.mean(errors**2)))
