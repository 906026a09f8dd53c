import numpy as np
import pytest
from scipy.special import expit

from socialrec_spark.graph.alias import alias_tables
from socialrec_spark.graph.line import line
from socialrec_spark.graph.settings import EmbeddingSettings
from socialrec_spark.kernels.draws import stream, uniform
from tests.graph.graphs import from_dense


def drawn_from(weights, units):
    keep, alias = alias_tables(np.array([0, len(weights)]), weights)
    slot, toss = np.divmod(units * len(weights), 1)
    slot = slot.astype(int)
    return np.where(toss < keep[slot], slot, alias[slot])


def slow_line(weights, order, width, samples, seed):
    sources, targets = np.nonzero(weights)
    units = uniform(stream(seed, f"line samples {order}"), 0, samples, 6)
    edges = drawn_from(weights[sources, targets], units[:, 0])
    noise = drawn_from(weights.sum(axis=0) ** 0.75, units[:, 1:])
    vectors = (uniform(stream(seed, f"line start {order}"), 0, len(weights), width) - 0.5) / width
    contexts = vectors if order == "first" else np.zeros_like(vectors)
    for sample, edge in enumerate(edges):
        step = 0.025 * (1 - sample // 256 * 256 / samples)
        user, vector = sources[edge], vectors[sources[edge]].copy()
        pairs = [(targets[edge], 1)] + [(other, 0) for other in noise[sample] if other != user]
        pulls = [(other, step * (label - expit(vector @ contexts[other]))) for other, label in pairs]
        for other, pull in pulls:
            vectors[user] += pull * contexts[other]
            contexts[other] += pull * vector
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


@pytest.mark.parametrize("order", ["first", "second"])
@pytest.mark.parametrize("width", [3, 16, 37])
def test_line_matches_plain_sgd_on_the_same_draws(order, width):
    random = np.random.default_rng(width)
    weights = random.integers(1, 9, (30, 30)) * (random.random((30, 30)) < 0.2) * (1 - np.eye(30))
    settings = EmbeddingSettings(embedding="line", line_order=order, dimensions=width, line_samples=100)
    expected = slow_line(weights, order, width, 30 * 100, settings.seed)
    assert line(from_dense(weights), settings) == pytest.approx(expected, abs=1e-4)
