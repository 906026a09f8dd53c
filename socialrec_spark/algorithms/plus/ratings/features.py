"""What the calibrating layer reads about a pair, looked up in the state."""

import numpy as np

from socialrec_spark.algorithms.plus.ratings import factors
from socialrec_spark.algorithms.plus.ratings.network import Inputs
from socialrec_spark.algorithms.plus.ratings.survey import PROFILES
from socialrec_spark.core.block import SIDES
from socialrec_spark.core.scorer import with_unknown
from socialrec_spark.core.statistics import State
from socialrec_spark.kernels.jit import Array

# The linear prediction and its p·q; each side's bias and certainty; each profile's size, slope and curvature.
COUNT = 2 + 2 * len(SIDES) + 3 * len(PROFILES)


class Features:
    def __init__(self, state: State, levels: Array) -> None:
        self.liking = factors.liking(state)
        self.biases = [
            np.stack([vectors[:, -1], with_unknown(state[f"{side}_certainty"][:, -1])], axis=1)
            for side, vectors in zip(SIDES, (self.liking.users, self.liking.items), strict=True)
        ]
        self.profiles = [with_unknown(state[name]) for name in PROFILES]
        slope = levels - levels.mean()
        self.shapes = np.stack([slope, slope**2 - np.mean(slope**2)])

    def at(self, users: Array, items: Array) -> Inputs:
        ids = {"user": users, "item": items}
        user, item = (rows.take(ids[side], axis=0).T for rows, side in zip(self.biases, SIDES, strict=True))
        profiles = np.empty((len(PROFILES), self.profiles[0].shape[1], len(users)), np.float32)
        for profile, rows, side in zip(profiles, self.profiles, PROFILES.values(), strict=True):
            profile[:] = rows.take(ids[side], axis=0).T
        sizes, histograms = profiles[:, 0], profiles[:, 1:]
        linear = self.liking.at(users, items)
        features = np.vstack(
            [linear, linear - user[0] - item[0], user, item, sizes, *(self.shapes @ histograms)]
        )
        return Inputs(features, histograms)
