"""The calibrating layer: a small network from a pair's features to a probability for each level.

    logits = output @ [x, tanh(hidden @ x)] + a bell curve around the linear prediction

x is the standardised features and a 1. With `output` at zero only the bell curve is left, and the penalty
pulls that way, so a handful of examples cannot do harm. Arrays have a column for each pair.
"""

from typing import NamedTuple

import numpy as np

from socialrec_spark.core.statistics import State
from socialrec_spark.kernels import draws
from socialrec_spark.kernels.jit import Array

UNITS = 24
STEPS = 600
BATCH = 1024
LEARNING_RATE = 0.02
PENALTY = 30.0  # the precision of each weight's Gaussian prior
MEAN_WEIGHT = 1.0  # of the mean's squared error, beside the log loss


class Examples(NamedTuple):
    features: Array  # (features, pairs); the first is the linear prediction
    histograms: Array  # (histograms, levels, pairs)


class Network(NamedTuple):
    centre: Array  # (features,)
    spread: Array  # (features,)
    hidden: Array  # (UNITS, features + 1)
    output: Array  # (levels, features + 1 + UNITS)
    pull: Array  # (histograms,)
    width: Array  # () variance of the bell curve

    @classmethod
    def from_state(cls, state: State) -> "Network":
        return cls(*(state[f"layer_{name}"] for name in cls._fields))

    def as_state(self) -> State:
        return {f"layer_{name}": values for name, values in zip(self._fields, self, strict=True)}

    def probabilities(self, examples: Examples, levels: Array) -> Array:
        """(levels, pairs) from (features, pairs), whose first row is the linear prediction."""
        return self._forward(examples, levels)[1]

    def _forward(self, examples: Examples, levels: Array) -> tuple[Array, Array]:
        features, histograms = examples
        count = len(features)
        units = np.empty((self.output.shape[1], features.shape[1]), np.float32)
        np.subtract(features, self.centre[:, None], out=units[:count])
        units[:count] /= self.spread[:, None]
        units[count] = 1
        np.tanh(self.hidden @ units[: count + 1], out=units[count + 1 :])
        logits = self.output @ units - (levels[:, None] - features[0]) ** 2 / (2 * self.width)
        logits += np.tensordot(self.pull, histograms, 1)
        odds = np.exp(np.maximum(logits - logits.max(axis=0), -30))
        return units, odds / odds.sum(axis=0)

    def gradients(self, examples: Examples, levels: Array, shares: Array) -> tuple[Array, Array]:
        """For `hidden` and `output`, of the mean of log loss + MEAN_WEIGHT·(mean - rating)² / (2·width)."""
        units, probabilities = self._forward(examples, levels)
        mean = levels @ probabilities
        error = MEAN_WEIGHT * (mean - levels @ shares) / self.width
        at_logits = (probabilities * (1 + error * (levels[:, None] - mean)) - shares) / len(mean)
        inputs = self.hidden.shape[1]
        at_hidden = self.output[:, inputs:].T @ at_logits * (1 - units[inputs:] ** 2)
        return at_hidden @ units[:inputs].T, at_logits @ units.T, np.tensordot(examples.histograms, at_logits)


def untrained(features: int, histograms: int, levels: int, seed: int) -> Network:
    U = UNITS
    hidden = draws.normal(draws.stream(seed, "calibrating layer"), 0, U, features + 1) * features**-0.5
    output = np.zeros((levels, features + 1 + U), np.float32)
    return Network(
        np.zeros(features, np.float32),
        np.ones(features, np.float32),
        hidden,
        output,
        np.zeros(histograms, np.float32),
        np.ones((), np.float32),
    )


def train(network: Network, given: Examples, levels: Array, shares: Array) -> Network:
    """Adam, over examples that are in random order. `shares` (levels, examples) are the observed ratings."""
    features, histograms = given
    examples = features.shape[1]
    if not examples:
        return network
    errors = levels @ shares - features[0]
    network = Network(
        features.mean(axis=1),
        features.std(axis=1) + np.float32(0.02),
        network.hidden.copy(),
        network.output.copy(),
        network.pull.copy(),
        np.asarray((errors @ errors + 1) / (examples + 1) + 0.02, np.float32),
    )
    weights = network.hidden, network.output, network.pull
    penalties = [np.full(w.shape[1], PENALTY / examples, np.float32) for w, n in zip(weights, ("ph", "po"))]
    penalties[1][: len(features)] = PENALTY / examples
    penalties[0][len(features)] = penalties[1][len(features)] = 0.5 / examples
    penalties.append(np.float32(10 / examples))
    moments = [(np.zeros_like(part), np.zeros_like(part)) for part in weights]
    batches = -(-examples // BATCH)
    parts = [
        (Examples(*(x[..., b::batches].copy() for x in given)), shares[:, b::batches].copy())
        for b in range(batches)
    ]
    steps = STEPS
    for step in range(steps):
        x, y = parts[step % batches]
        rate = LEARNING_RATE * min((step + 1) / 20, 1 - step / steps)
        for part, gradient, penalty, (first, second) in zip(
            weights, network.gradients(x, levels, y), penalties, moments, strict=True
        ):
            gradient += penalty * part
            first += 0.1 * (gradient - first)
            second += max(0.01, 1 / (step + 1)) * (gradient * gradient - second)
            part -= rate * first / (np.sqrt(second) + 1e-3)
    return network
