"""Users' embeddings as the features of a regression."""

from typing import NamedTuple

import numpy as np

from socialrec_spark.core.dataset import Dataset
from socialrec_spark.errors import InputError
from socialrec_spark.kernels.jit import Array
from socialrec_spark.kernels.quadratics import second_moment


def embeddings_of(data: Dataset) -> Array:
    if data.embeddings is None:
        raise InputError("this model needs users' embeddings: give it a graph to embed, or embeddings")
    return data.embeddings


class Spread(NamedTuple):
    """The mean of f fᵀ over the ratings, by its principal axes."""

    axes: Array  # (dimensions, dimensions), in columns
    variances: Array

    @property
    def penalties(self) -> Array:
        """What a weight's square costs along each axis: its effect on the ratings, plus a plain L2 term.

        Both grow with the embeddings' square, so their scale changes no prediction.
        """
        return self.variances + (self.variances.mean() or 1.0)

    @property
    def penalty_matrix(self) -> Array:
        return (self.axes * self.penalties) @ self.axes.T


def spread_of(data: Dataset) -> Spread:
    variances, axes = np.linalg.eigh(second_moment(embeddings_of(data), data.user_counts) / data.ratings)
    return Spread(axes, np.maximum(variances, 0))
