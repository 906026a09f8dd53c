"""Sizes past which a method is refused at once, rather than failing after a long run."""

from typing import TYPE_CHECKING

import psutil

from socialrec_spark.errors import InputError
from socialrec_spark.graph.settings import EmbeddingSettings
from socialrec_spark.kernels.sparse import Csr

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_LARGEST_JVM_ARRAY = 2**31 - 1
_LARGEST_BROADCAST = 8 * 2**30


def check_machine_memory(method: str, needed_bytes: int) -> None:
    total = psutil.virtual_memory().total
    if needed_bytes > total:
        raise InputError(
            f"The embedding {method} needs about {_size(needed_bytes)} for this graph and the driver's "
            f"machine has {_size(total)}. Lower dimensions or use a larger driver."
        )


def check_walk_limits(spark: "SparkSession", graph: Csr, settings: EmbeddingSettings, shards: int) -> None:
    """The walks' graph and Word2Vec's vectors both pass through the driver's JVM."""
    jvm = spark.sparkContext._jvm
    assert jvm is not None
    result_setting = spark.sparkContext.getConf().get("spark.driver.maxResultSize", "1g")
    largest_result = jvm.org.apache.spark.network.util.JavaUtils.byteStringAsBytes(result_setting)
    heap = jvm.java.lang.Runtime.getRuntime().maxMemory()

    # An edge is a neighbour, plus an alias table's slot if weighted, plus a place in node2vec's hash table.
    edge_bytes = 4 + 8 * is_weighted(graph) + 6 * settings.is_biased()
    graph_bytes = edge_bytes * graph.entries + 100 * graph.rows
    numbers = graph.rows * settings.dimensions
    model_bytes = 8 * numbers + 100 * graph.rows  # two float32 tables
    # Walks and models take turns. The graph is held in several forms while its broadcast is built,
    # and each model beside its broadcast, its task's result and its vocabulary's Huffman codes.
    heap_needed = max(6 * graph_bytes, shards * (4 * model_bytes + 600 * graph.rows))
    result_needed = max(graph_bytes, model_bytes)

    if numbers >= _LARGEST_JVM_ARRAY:
        problem = f"Word2Vec holds fewer than {_LARGEST_JVM_ARRAY:,} numbers, not {numbers:,}"
    elif graph_bytes > _LARGEST_BROADCAST:
        problem = (
            f"the graph takes {_size(graph_bytes)} and Spark broadcasts at most {_size(_LARGEST_BROADCAST)}"
        )
    elif heap_needed > heap:
        problem = f"they need about {_size(heap_needed)} of spark.driver.memory, which is {_size(heap)}"
    elif 0 < largest_result < result_needed:
        problem = f"they need {_size(result_needed)} of spark.driver.maxResultSize, which is {result_setting}"
    else:
        return
    raise InputError(
        f"{graph.rows:,} users and {graph.entries:,} edges are too many for {settings.embedding} with "
        f"{settings.dimensions} dimensions: {problem}. The embedding spectral has no such limit."
    )


def is_weighted(graph: Csr) -> bool:
    return bool(graph.values.min() < graph.values.max())


def _size(count: int) -> str:
    return f"{count / 2**30:.1f} GiB"
