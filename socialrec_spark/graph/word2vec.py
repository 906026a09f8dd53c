"""MLlib's Word2Vec over random walks, with each user as a word."""

import numpy as np
from pyspark.ml.feature import Word2Vec
from pyspark.ml.functions import vector_to_array
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from socialrec_spark.graph.settings import EmbeddingSettings
from socialrec_spark.kernels.draws import stream
from socialrec_spark.kernels.jit import Array


def word2vec(walks: DataFrame, users: int, settings: EmbeddingSettings) -> Array:
    """(users, dimensions) from the result of `random_walks`, in which every user starts a walk."""
    session = walks.sparkSession
    # Word2Vec ranks words and deals sentences to its tasks in the order in which they arrive.
    # One sorted partition fixes that order, even on a cluster; the training is still parallel.
    ordered = walks.repartition(1).sortWithinPartitions("walk")
    model = Word2Vec(
        inputCol="words",
        outputCol="vector",
        vectorSize=settings.dimensions,
        windowSize=settings.window,
        minCount=1,
        numPartitions=training_tasks(session, settings),
        seed=int(stream(settings.seed, "word2vec")) >> 33,
    ).fit(ordered.select(F.col("path").cast("array<string>").alias("words")))

    # A sentence of one word maps to that word's vector. getVectors would put them all inside task messages.
    words = session.range(users).select(F.array(F.col("id").cast("string")).alias("words"))
    vectors = model.transform(words).select(vector_to_array(F.col("vector"), "float32").alias("vector"))
    return np.stack(vectors.toPandas()["vector"]).astype(np.float32, copy=False)


def training_tasks(spark: SparkSession, settings: EmbeddingSettings) -> int:
    return settings.word2vec_partitions or spark.sparkContext.defaultParallelism
