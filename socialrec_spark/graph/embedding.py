"""One vector for each user of a social graph, by any of the methods."""

from typing import TYPE_CHECKING

import numpy as np

from socialrec_spark.graph.limits import check_walk_limits
from socialrec_spark.graph.line import line
from socialrec_spark.graph.settings import EmbeddingSettings
from socialrec_spark.graph.spectral import spectral
from socialrec_spark.kernels.jit import Array
from socialrec_spark.kernels.sparse import Csr, without_isolated

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

__all__ = ["EmbeddingSettings", "embed"]


def embed(spark: "SparkSession", graph: Csr, settings: EmbeddingSettings) -> Array:
    """(graph.rows, dimensions) float32. Row u of `graph` holds whom u follows, with positive weights.

    A user with no edge in or out gets zeros. Only the walk methods use `spark`.
    """
    vectors = np.zeros((graph.rows, settings.dimensions), np.float32)
    if graph.entries:
        linked, subgraph = without_isolated(graph)
        vectors[linked] = _embed_linked(spark, subgraph, settings)
    return vectors


def _embed_linked(spark: "SparkSession", graph: Csr, settings: EmbeddingSettings) -> Array:
    if settings.embedding == "spectral":
        return spectral(graph, settings)
    if settings.embedding == "line":
        return line(graph, settings)

    # Imported late: these bring in pandas, pyspark.ml and GraphFrames.
    from socialrec_spark.graph.walks import random_walks
    from socialrec_spark.graph.word2vec import word2vec

    check_walk_limits(spark, graph, settings)
    return word2vec(random_walks(spark, graph, settings), graph.rows, settings)
