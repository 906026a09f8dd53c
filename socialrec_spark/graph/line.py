"""LINE (Tang et al., 2015): logistic SGD that tells sampled edges from sampled noise."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from socialrec_spark.graph.alias import alias_tables
from socialrec_spark.graph.limits import check_machine_memory
from socialrec_spark.graph.settings import EmbeddingSettings
from socialrec_spark.graph.vectors import unit_rows
from socialrec_spark.kernels.draws import stream, uniform, unit
from socialrec_spark.kernels.jit import Array, inlined, kernel
from socialrec_spark.kernels.lanes import prefetch_row
from socialrec_spark.kernels.sparse import Csr

_NEGATIVES = 5
_NOISE_POWER = 0.75
_FIRST_STEP = 0.025
_BATCH = 256
_AHEAD = 6  # samples between asking for their rows and using them

AliasTable = tuple[Array, Array]


def line(graph: Csr, settings: EmbeddingSettings) -> Array:
    """(users, dimensions). Each order's part has length 1, so that neither outweighs the other."""
    check_machine_memory("line", 20 * graph.rows * settings.dimensions + 48 * graph.entries)
    sources = graph.row_of_entries()
    edges = _table(graph.values)
    noise = _table(np.bincount(graph.indices, graph.values, graph.rows) ** _NOISE_POWER)

    def fit(order: str, width: int) -> Array:
        start = uniform(stream(settings.seed, f"line start {order}"), 0, graph.rows, width)
        vectors = ((start - 0.5) / width).astype(np.float32)
        contexts = vectors if order == "first" else np.zeros_like(vectors)
        key = stream(settings.seed, f"line samples {order}")
        _train(
            vectors, contexts, sources, graph.indices, edges, noise, settings.line_samples * graph.rows, key
        )
        return unit_rows(vectors)

    if settings.line_order != "both":
        return fit(settings.line_order, settings.dimensions)
    # One thread for each order: threads that shared vectors would not repeat from the seed.
    half = settings.dimensions // 2
    with ThreadPoolExecutor(2) as pool:
        return np.hstack(list(pool.map(fit, ("first", "second"), (half, settings.dimensions - half))))


def _table(weights: Array) -> AliasTable:
    return alias_tables(np.array([0, len(weights)]), weights.astype(np.float64))


@inlined
def _draw(table: AliasTable, key: np.uint64, counter: int) -> int:
    keep, alias = table
    position = unit(key, counter) * len(keep)
    slot = int(position)
    other = alias[slot]
    return slot if position - slot < keep[slot] else other


@kernel
def _train(
    vectors: Array,  # (users, width), updated in place
    contexts: Array,  # (users, width), updated in place; `vectors` itself for the first order
    sources: Array,  # (edges,)
    targets: Array,  # (edges,)
    edges: AliasTable,
    noise: AliasTable,
    samples: int,
    key: np.uint64,
) -> None:
    width = vectors.shape[1]
    change = np.empty(width, np.float32)
    drawn = np.empty((_BATCH, 2 + _NEGATIVES), np.int64)  # source, target, noise users
    for first in range(0, samples, _BATCH):
        size = min(_BATCH, samples - first)
        # Drawing a batch ahead lets the tables' cache misses overlap.
        for sample in range(size):
            counter = (first + sample) * (1 + _NEGATIVES)
            edge = _draw(edges, key, counter)
            drawn[sample, 0], drawn[sample, 1] = sources[edge], targets[edge]
            for negative in range(1, 1 + _NEGATIVES):
                drawn[sample, 1 + negative] = _draw(noise, key, counter + negative)

        step = _FIRST_STEP * (1 - first / samples)
        for sample in range(size):
            coming = drawn[min(sample + _AHEAD, size - 1)]
            prefetch_row(vectors, coming[0])
            for column in range(1, 2 + _NEGATIVES):
                prefetch_row(contexts, coming[column])
            user = drawn[sample, 0]
            change[:] = 0
            for column in range(1, 2 + _NEGATIVES):
                other = drawn[sample, column]
                if other == user:
                    continue
                score = np.float32(0)
                for k in range(width):
                    score += vectors[user, k] * contexts[other, k]
                pull = np.float32(step * ((column == 1) - 1 / (1 + np.exp(-score))))
                for k in range(width):
                    change[k] += pull * contexts[other, k]
                for k in range(width):
                    contexts[other, k] += pull * vectors[user, k]
            for k in range(width):
                vectors[user, k] += change[k]
