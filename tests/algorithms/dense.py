"""Losses are written out on dense matrices, and a fit must end where their finite differences vanish."""

import numpy as np

from socialrec_spark.core.training import train
from socialrec_spark.kernels import sparse
from tests.planted_social import planted

SHAPES = {"user": {"users": 24, "items": 14}, "item": {"users": 18, "items": 26}}


class Dense:
    def __init__(self, cut):
        self.data = data = planted(**SHAPES[cut], per_user=8, groups=2, friends=2, blocks=2).data
        assert data.cut == cut
        self.stars = (
            sparse.stack([block.ratings for block in data.blocks.blocks]).to_scipy(data.items).toarray()
        )
        self.rated = self.stars > 0
        self.centred = self.stars - data.scale.mean
        self.graph = data.graph.to_scipy(data.users).toarray().astype(float)

    def fit(self, algorithm):
        return {name: values.astype(float) for name, values in train(algorithm, self.data).state.items()}

    def squared_error(self, predictions, targets=None):
        return squares(self.rated * ((self.stars if targets is None else targets) - predictions))

    def predictions(self, algorithm, state):
        """What the scorer says for every pair, centred."""
        users, items = np.indices(self.stars.shape, np.int32).reshape(2, -1)
        return algorithm.scorer(state, self.data).predict(None, users, items).reshape(self.stars.shape)


def squares(values):
    return np.square(values).sum()


def gradients(loss, *arrays, step=1e-5):
    """Central differences of loss(*arrays) in every entry of every array."""
    arrays = [array.copy() for array in arrays]
    found = [np.zeros_like(array) for array in arrays]
    for array, gradient in zip(arrays, found, strict=True):
        for at in np.ndindex(array.shape):
            array[at] += step
            above = loss(*arrays)
            array[at] -= 2 * step
            gradient[at] = (above - loss(*arrays)) / (2 * step)
            array[at] += step
    return found


def assert_stationary(loss, *arrays, tolerance=0.01):
    for array, gradient in zip(arrays, gradients(loss, *arrays), strict=True):
        assert np.abs(array).max() > 0.01, "a term that shrank to nothing tests nothing"
        assert np.abs(gradient).max() < tolerance, np.abs(gradient).max()
