"""Sizes past which a method is refused at once, rather than failing after a long run."""

from typing import TYPE_CHECKING, Any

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


def check_walk_limits(spark: "SparkSession", graph: Csr, settings: EmbeddingSettings) -> None:
    """The walks' graph and Word2Vec's vectors both pass through the driver's JVM."""
    result_setting = spark.sparkContext.getConf().get("spark.driver.maxResultSize", "1g")
    largest_result = _jvm(spark).org.apache.spark.network.util.JavaUtils.byteStringAsBytes(result_setting)
    heap = _heap(spark)

    # An edge is a neighbour, plus an alias table's slot if weighted, plus a place in node2vec's hash table.
    edge_bytes = 4 + 8 * is_weighted(graph) + 6 * settings.is_biased()
    graph_bytes = edge_bytes * graph.entries + 100 * graph.rows
    numbers = graph.rows * settings.dimensions
    # Walks and models take turns. The graph is held in several forms while its broadcast is built.
    heap_needed = max(6 * graph_bytes, _training_bytes(graph.rows, settings.dimensions))
    result_needed = max(graph_bytes, _model_bytes(graph.rows, settings.dimensions))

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


def models_that_fit(spark: "SparkSession", users: int, dimensions: int) -> int:
    """How many Word2Vec models the driver's heap can train at once."""
    return max(1, _heap(spark) // _training_bytes(users, dimensions))


def is_weighted(graph: Csr) -> bool:
    return bool(graph.values.min() < graph.values.max())


def _model_bytes(users: int, dimensions: int) -> int:
    """Word2Vec's two float32 tables."""
    return users * (8 * dimensions + 100)


def _training_bytes(users: int, dimensions: int) -> int:
    """A model, its broadcast, its task's result in two forms, and the vocabulary's Huffman codes."""
    return 4 * _model_bytes(users, dimensions) + 600 * users


def _heap(spark: "SparkSession") -> int:
    return _jvm(spark).java.lang.Runtime.getRuntime().maxMemory()


def _jvm(spark: "SparkSession") -> Any:
    return spark.sparkContext._jvm


def _size(count: int) -> str:
    return f"{count / 2**30:.1f} GiB"
