"""Small graphs with known structure."""

import numpy as np
import scipy.sparse

from socialrec_spark.kernels.sparse import from_scipy


def from_dense(weights):
    return from_scipy(scipy.sparse.csr_array(np.asarray(weights, np.float32)))


def star(leaves):
    """User 0 is the hub."""
    spokes = scipy.sparse.coo_array(
        (np.ones(leaves), (np.zeros(leaves, int), np.arange(1, leaves + 1))), shape=(leaves + 1, leaves + 1)
    )
    return from_scipy(spokes + spokes.T)


def communities(users=120, groups=3, inside=0.3, across=0.01):
    """Symmetric dense weights, and each user's group."""
    group = np.arange(users) % groups
    chance = np.where(group[:, None] == group, inside, across)
    upper = np.triu(np.random.default_rng(0).random((users, users)) < chance, 1)
    return (upper | upper.T).astype(np.float32), group


def nearest_in_own_group(vectors, group):
    """The share of users whose most similar other user is in their group."""
    directions = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    cosines = directions @ directions.T
    np.fill_diagonal(cosines, -np.inf)
    return np.mean(group[cosines.argmax(1)] == group)
