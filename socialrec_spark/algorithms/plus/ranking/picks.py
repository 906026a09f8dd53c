"""Ratings or counts as picks: how strongly each says that the user wants more of the kind."""

from typing import NamedTuple

import numpy as np

from socialrec_spark.core.scale import Scale
from socialrec_spark.kernels.jit import Array
from socialrec_spark.kernels.sparse import Csr

DISLIKED = 0.7  # an item that disappointed was still picked


class Feedback(NamedTuple):
    """What the values of the blocks mean."""

    scale: Scale
    is_implicit: bool

    def is_liked(self, values: Array) -> Array:
        return np.ones(len(values), bool) if self.is_implicit else values > self.scale.liked_above

    def picks(self, ratings: Csr) -> Csr:
        if self.is_implicit:
            strength = np.sqrt(np.log2(1 + np.maximum(ratings.values, 1)))
        else:
            strength = np.where(self.is_liked(ratings.values), np.float32(1), np.float32(DISLIKED))
        return ratings._replace(values=strength)


def damped(counts: Array, power: float) -> Array:
    """count^-power: the more someone picks, or something is picked, the less one pick says."""
    return np.maximum(counts, 1).astype(np.float32) ** np.float32(-power)
