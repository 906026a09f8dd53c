"""LINE (Tang et al., 2015): logistic SGD that tells sampled edges from sampled noise."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from socialrec_spark.graph.alias import alias_tables
from socialrec_spark.graph.limits import check_machine_memory
from socialrec_spark.graph.settings import EmbeddingSettings
from socialrec_spark.graph.vectors import unit_rows
from socialrec_spark.kernels.draws import stream, uniform, unit
from socialrec_spark.kernels.jit import Array, inlined, kernel
from socialrec_spark.kernels.lanes import (
    LANES,
    as_table,
    exp,
    load,
    padded,
    prefetch,
    prefetch_row,
    splat,
    store,
    total,
    zero_table,
)
from socialrec_spark.kernels.sparse import Csr

_PAIRS = 6  # in a sample: an edge and 5 noise users
_NOISE_POWER = 0.75
_FIRST_STEP = 0.025
_BATCH = 256
_AHEAD = 6  # samples between asking for their rows and using them

AliasTable = tuple[Array, Array]


def line(graph: Csr, settings: EmbeddingSettings) -> Array:
    """(users, dimensions). Each order's part has length 1, so that neither outweighs the other."""
    check_machine_memory("line", 20 * graph.rows * padded(settings.dimensions) + 48 * graph.entries)
    sources = graph.row_of_entries()
    edges = _table(graph.values)
    noise = _table(np.bincount(graph.indices, graph.values, graph.rows) ** _NOISE_POWER)

    def fit(order: str, width: int) -> Array:
        start = uniform(stream(settings.seed, f"line start {order}"), 0, graph.rows, width)
        vectors = as_table((start - 0.5) / width)
        contexts = vectors if order == "first" else zero_table(graph.rows, width)
        key = stream(settings.seed, f"line samples {order}")
        _train(
            vectors, contexts, sources, graph.indices, edges, noise, settings.line_samples * graph.rows, key
        )
        return unit_rows(vectors[:, :width])

    if settings.line_order != "both":
        return fit(settings.line_order, settings.dimensions)
    # One thread for each order: threads that shared vectors would not repeat from the seed.
    half = settings.dimensions // 2
    with ThreadPoolExecutor(2) as pool:
        return np.hstack(list(pool.map(fit, ("first", "second"), (half, settings.dimensions - half))))


def _table(weights: Array) -> AliasTable:
    return alias_tables(np.array([0, len(weights)]), weights.astype(np.float64))


@inlined
def _draw(table: AliasTable, units: Array, drawn: Array) -> None:
    """An entry of the table for each of `units`, which lie in (0, 1)."""
    keep, alias = table
    for at in range(len(units)):  # lets the cache misses overlap
        slot = int(units[at] * len(keep))
        prefetch(keep, slot)
        prefetch(alias, slot)
    for at in range(len(units)):
        position = units[at] * len(keep)
        slot = int(position)
        # position - slot >= keep[slot], as 0 or 1. A comparison compiles to a branch, often mispredicted.
        passed = int(position - slot - keep[slot] + 2) >> 1
        drawn[at] = slot + passed * (alias[slot] - slot)


@kernel
def _train(
    vectors: Array,  # (users, padded width), updated in place
    contexts: Array,  # the same shape, updated in place; `vectors` itself for the first order
    sources: Array,  # (edges,)
    targets: Array,  # (edges,)
    edges: AliasTable,
    noise: AliasTable,
    samples: int,
    key: np.uint64,
) -> None:
    """A sample is one gradient step on equation 7, for an edge and its noise users together."""
    width = vectors.shape[1]
    units = np.empty(_BATCH)
    users = np.empty(_BATCH, np.int64)
    others = np.empty((_PAIRS, _BATCH), np.int64)  # the edge's target, then the noise users
    scores, pulls = np.zeros(LANES, np.float32), np.zeros(LANES, np.float32)  # a lane for each pair
    labels = (np.arange(LANES) == 0).astype(np.float32)
    for first in range(0, samples, _BATCH):
        for pair in range(_PAIRS):
            for sample in range(_BATCH):
                units[sample] = unit(key, (first + sample) * _PAIRS + pair)
            _draw(noise if pair else edges, units, others[pair])
        for edge in others[0]:
            prefetch(sources, edge)
            prefetch(targets, edge)
        for sample in range(_BATCH):
            edge = others[0, sample]
            users[sample], others[0, sample] = sources[edge], targets[edge]

        step = _FIRST_STEP * (1 - first / samples)
        for sample in range(min(_BATCH, samples - first)):
            coming = min(sample + _AHEAD, _BATCH - 1)
            prefetch_row(vectors, users[coming])
            user = users[sample] * width
            for pair in range(_PAIRS):
                prefetch_row(contexts, others[pair, coming])
                other, products = others[pair, sample] * width, splat(0)
                for lane in range(0, width, LANES):
                    products += load(vectors, user + lane) * load(contexts, other + lane)
                scores[pair] = total(products)
            store(pulls, 0, step * (load(labels, 0) - 1 / (1 + exp(0 - load(scores, 0)))))
            for lane in range(0, width, LANES):
                moved = vector = load(vectors, user + lane)
                for pair in range(_PAIRS):
                    other = others[pair, sample] * width
                    if other != user:
                        context = load(contexts, other + lane)
                        moved += pulls[pair] * context
                        store(contexts, other + lane, context + pulls[pair] * vector)
                store(vectors, user + lane, moved)
