"""MLlib's Word2Vec over random walks, with each user as a word.

Word2Vec's own `numPartitions` does not repeat from the seed: tasks in one JVM write to the same arrays.
So each core trains its own model on a shard of the walks, and the models are rotated together and averaged.
"""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
from pyspark.ml.feature import Word2Vec
from pyspark.ml.functions import vector_to_array
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from scipy.linalg import orthogonal_procrustes

from socialrec_spark.core.threads import one_blas_thread
from socialrec_spark.graph.limits import models_that_fit
from socialrec_spark.graph.settings import EmbeddingSettings
from socialrec_spark.kernels.draws import stream
from socialrec_spark.kernels.jit import Array

_STEP = 0.025
_LARGEST_STEP = 0.2


def word2vec(walks: DataFrame, users: int, settings: EmbeddingSettings) -> Array:
    """(users, dimensions) from the result of `random_walks`."""
    spark = walks.sparkSession
    shards = min(settings.word2vec_shards or spark.sparkContext.defaultParallelism, settings.walks_per_user)
    # A shard is whole rounds of one walk from every user, so each model knows them all.
    shard_of_walk = F.floor(F.col("walk") / users) % shards
    # Averaging divides each update by the number of models, so the step grows to match.
    step = min(_STEP * shards, _LARGEST_STEP)

    def fit_shard(shard: int) -> Array:
        return _fit(walks.where(shard_of_walk == shard), users, step, settings)

    walks.persist()
    try:
        walks.count()
        with ThreadPoolExecutor(models_that_fit(spark, users, settings.dimensions)) as pool:
            models = list(pool.map(fit_shard, range(shards)))
    finally:
        walks.unpersist(blocking=True)
    return _aligned_mean(models)


def _fit(walks: DataFrame, users: int, step: float, settings: EmbeddingSettings) -> Array:
    # Word2Vec ranks words and reads sentences in order of arrival, which one sorted partition fixes.
    ordered = walks.repartition(1).sortWithinPartitions("walk")
    model = Word2Vec(
        inputCol="words",
        outputCol="vector",
        vectorSize=settings.dimensions,
        windowSize=settings.window,
        minCount=1,
        stepSize=step,
        seed=int(stream(settings.seed, "word2vec")) >> 33,
    ).fit(ordered.select(F.col("path").cast("array<string>").alias("words")))

    # A sentence of one word maps to that word's vector. getVectors would put them all inside task messages.
    words = walks.sparkSession.range(users).select(F.array(F.col("id").cast("string")).alias("words"))
    vectors = model.transform(words).select(vector_to_array(F.col("vector"), "float32").alias("vector"))
    table: pd.DataFrame = vectors.toPandas()
    return np.stack(list(table["vector"]))


def _aligned_mean(models: list[Array]) -> Array:
    """Skip-gram fixes vectors only up to a rotation, so turn each model to face those before it."""
    total = models[0].copy()
    with one_blas_thread():
        for vectors in models[1:]:
            total += vectors @ orthogonal_procrustes(vectors, total)[0]
    return total / len(models)
