"""Predictions from the state alone: the factors' estimate, through the calibrating layer."""

from collections.abc import Iterator

import numpy as np

from socialrec_spark.algorithms.plus.ratings.features import Features
from socialrec_spark.algorithms.plus.ratings.levels import Levels
from socialrec_spark.algorithms.plus.ratings.network import Network
from socialrec_spark.core.block import Block
from socialrec_spark.core.scale import Scale
from socialrec_spark.core.scorer import FactorScorer
from socialrec_spark.core.statistics import State
from socialrec_spark.kernels.jit import Array

CHUNK = 2048  # pairs whose features and hidden units stay in the cache


class RatingScorer(FactorScorer):
    """It ranks by `liking`, the linear part of the prediction."""

    def __init__(self, state: State, scale: Scale, uses_median: bool, assume_consumed: bool) -> None:
        self.grid, self.network = Levels(scale), Network.from_state(state)
        self.features = Features(state, self.grid.centred)
        self.liking = self.features.liking
        super().__init__(scale, self.liking, ranking=self.liking)
        self.levels = tuple(self.grid.values.tolist())
        self.uses_median = uses_median
        # Bayes' rule, if each star more makes a pick e^selection times as likely.
        tilt = np.exp(-float(state["selection"]) * self.grid.centred)[:, None]
        self.tilt = None if assume_consumed else tilt

    def predict(self, block: Block | None, users: Array, items: Array) -> Array:
        predictions = np.empty(len(users), np.float32)
        for part, probabilities in self._probabilities(users, items):
            predictions[part] = self._point(probabilities)
        return self.scale.centre(predictions)

    def describe(self, block: Block | None, users: Array, items: Array) -> dict[str, Array]:
        predictions, deviations = np.empty((2, len(users)), np.float32)
        table = np.empty((len(users), len(self.levels)), np.float32)
        for part, probabilities in self._probabilities(users, items):
            predictions[part] = self._point(probabilities)
            deviations[part] = self.grid.deviation(probabilities) * self.scale.step
            table[part] = probabilities.T
        return {"prediction": predictions, "predictionStd": deviations, "probabilities": table}

    def _point(self, probabilities: Array) -> Array:
        if self.uses_median:
            return self.grid.median(probabilities)
        return self.scale.restore(self.grid.mean(probabilities))

    def _probabilities(self, users: Array, items: Array) -> Iterator[tuple[slice, Array]]:
        for start in range(0, len(users), CHUNK):
            part = slice(start, start + CHUNK)
            probabilities = self.network.probabilities(
                self.features.at(users[part], items[part]), self.grid.centred
            )
            if self.tilt is not None:
                probabilities *= self.tilt
                probabilities /= probabilities.sum(axis=0)
            yield part, probabilities
