"""The calibrating layer: a small network from what is known about a pair to a probability for each level.

    logits = a bell curve around the linear prediction + pull · histograms + output @ [x, tanh(hidden @ x)]

x is the standardised features and a 1. The penalty draws the layer toward the bell curve alone, so a handful
of examples cannot do harm. Arrays have a column for each pair.
"""

from typing import NamedTuple

import numpy as np

from socialrec_spark.core.statistics import State
from socialrec_spark.kernels import draws
from socialrec_spark.kernels.jit import Array

UNITS = 24
STEPS = 1500
BATCH = 1024
LEARNING_RATE = 0.02
PENALTY, CONSTANT_PENALTY = 30.0, 0.5  # precisions of the weights' Gaussian priors
ANCHOR = 20_000  # the linear prediction holds the mean as firmly as this many examples would
FIRMEST_ANCHOR = 20  # times the weight of the examples; more would make the steps unstable


class Inputs(NamedTuple):
    features: Array  # (features, pairs); the first is the linear prediction
    histograms: Array  # (histograms, levels, pairs) log ratios


class Network(NamedTuple):
    hidden: Array  # (UNITS, features + 1)
    output: Array  # (levels, features + 1 + UNITS)
    pull: Array  # (histograms,)
    centre: Array  # (features,)
    spread: Array  # (features,)
    width: Array  # () variance of the bell curve

    @classmethod
    def from_state(cls, state: State) -> "Network":
        return cls(*(state[f"layer_{name}"] for name in cls._fields))

    def as_state(self) -> State:
        return {f"layer_{name}": values for name, values in zip(self._fields, self, strict=True)}

    def probabilities(self, inputs: Inputs, levels: Array) -> Array:
        """(levels, pairs), for levels and a linear prediction that are centred."""
        return self._forward(inputs, levels)[1]

    def gradients(self, inputs: Inputs, levels: Array, shares: Array, anchor: float) -> list[Array]:
        """For `hidden`, `output` and `pull`, of the mean over the pairs of

        log loss + ((mean - rating)² + anchor·(mean - linear prediction)²) / (2·width).
        """
        units, probabilities = self._forward(inputs, levels)
        mean, linear = levels @ probabilities, np.clip(inputs.features[0], levels[0], levels[-1])
        at_mean = (mean - levels @ shares + anchor * (mean - linear)) / self.width
        at_logits = (probabilities * (1 + at_mean * (levels[:, None] - mean)) - shares) / len(mean)
        given = self.hidden.shape[1]
        at_hidden = self.output[:, given:].T @ at_logits * (1 - units[given:] ** 2)
        return [at_hidden @ units[:given].T, at_logits @ units.T, np.tensordot(inputs.histograms, at_logits)]

    def _forward(self, inputs: Inputs, levels: Array) -> tuple[Array, Array]:
        count, pairs = inputs.features.shape
        units = np.empty((self.output.shape[1], pairs), self.output.dtype)
        np.subtract(inputs.features, self.centre[:, None], out=units[:count])
        units[:count] /= self.spread[:, None]
        units[count] = 1
        np.tanh(self.hidden @ units[: count + 1], out=units[count + 1 :])
        logits = self.output @ units + np.tensordot(self.pull, inputs.histograms, 1)
        logits -= (levels[:, None] - inputs.features[0]) ** 2 / (2 * self.width)
        odds = np.exp(np.maximum(logits - logits.max(axis=0), -30))
        return units, odds / odds.sum(axis=0)


def untrained(features: int, histograms: int, levels: int, seed: int) -> Network:
    return Network(
        hidden=draws.normal(draws.stream(seed, "calibrating layer"), 0, UNITS, features + 1) * features**-0.5,
        output=np.zeros((levels, features + 1 + UNITS), np.float32),
        pull=np.zeros(histograms, np.float32),
        centre=np.zeros(features, np.float32),
        spread=np.ones(features, np.float32),
        width=np.ones((), np.float32),
    )


def train(start: Network, inputs: Inputs, levels: Array, shares: Array) -> Network:
    """Adam, on examples in random order. `shares` (levels, examples) are their ratings."""
    features, examples = inputs.features.shape
    if not examples:
        return start
    errors = levels @ shares - inputs.features[0]
    weights = start.hidden.copy(), start.output.copy(), start.pull.copy()
    # The floors keep a constant feature, or a perfect fit, from dividing by zero.
    network = Network(
        *weights,
        centre=inputs.features.mean(axis=1),
        spread=inputs.features.std(axis=1) + np.float32(0.02),
        width=np.asarray((errors @ errors + 1) / (examples + 1) + 0.02, np.float32),
    )
    penalties = [np.full(part.shape[-1], PENALTY / examples, np.float32) for part in weights]
    penalties[0][features] = penalties[1][features] = CONSTANT_PENALTY / examples
    anchor = ANCHOR / (examples + ANCHOR / FIRMEST_ANCHOR)
    count = -(-examples // BATCH)
    batches = [[part[..., first::count].copy() for part in (*inputs, shares)] for first in range(count)]
    optimisers = [_Adam(part) for part in weights]
    for step in range(STEPS):
        *batch, observed = batches[step % count]
        gradients = network.gradients(Inputs(*batch), levels, observed, anchor)
        for optimiser, gradient, penalty in zip(optimisers, gradients, penalties, strict=True):
            optimiser.descend(gradient + penalty * optimiser.weights, step)
    return network


class _Adam:
    """Changes `weights` in place, at a rate that warms up and then falls to zero."""

    def __init__(self, weights: Array) -> None:
        self.weights, self.mean, self.square = weights, np.zeros_like(weights), np.zeros_like(weights)

    def descend(self, gradient: Array, step: int) -> None:
        self.mean += 0.1 * (gradient - self.mean)
        self.square += max(0.01, 1 / (step + 1)) * (gradient * gradient - self.square)
        rate = LEARNING_RATE * min((step + 1) / 20, 1 - step / STEPS)
        # A floor this high keeps gradients that are only rounding from becoming whole steps.
        self.weights -= rate * self.mean / (np.sqrt(self.square) + 1e-3)
