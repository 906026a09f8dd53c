"""Spark's own ALS as an algorithm, so that it is split, scored and tuned like the others."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.ml import recommendation
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import FloatType, IntegerType, StructType

from socialrec_spark.core.algorithm import Algorithm
from socialrec_spark.core.block import Block
from socialrec_spark.core.dataset import Dataset
from socialrec_spark.core.loop import Run
from socialrec_spark.core.scale import Scale
from socialrec_spark.core.scorer import Factors, FactorScorer, Scorer
from socialrec_spark.core.settings import setting
from socialrec_spark.core.statistics import State
from socialrec_spark.engine.frames import collect_table, frame_of
from socialrec_spark.engine.spark_blocks import on_spark
from socialrec_spark.kernels.jit import Array

_ROWS = StructType().add("user", IntegerType()).add("item", IntegerType()).add("rating", FloatType())


@dataclass(frozen=True, kw_only=True)
class ALS(Algorithm):
    """It fits ratings less their mean, and so predicts the mean where Spark would give NaN."""

    rank: int = setting(10, "Factors for each user and item.", at_least=1, search=(5, 10, 20))
    reg_param: float = setting(
        0.25, "The L2 penalty, for each rating of a row.", at_least=0, search=(0.1, 0.15, 0.2, 0.25, 0.3, 0.5)
    )
    # Without a checkpoint folder, a longer lineage overflows the JVM's stack.
    max_iter: int = setting(10, "Rounds of training.", at_least=1, at_most=20)

    def targets(self, ratings: Array, scale: Scale) -> Array:
        return scale.centre(ratings)

    def spark_params(self) -> dict[str, Any]:
        return {"rank": self.rank, "regParam": self.reg_param, "maxIter": self.max_iter, "seed": self.seed}

    def fit(self, data: Dataset, run: Run) -> State:
        blocks = on_spark(data.blocks)
        rows = frame_of(SparkSession(blocks.rdd.context), blocks, self._rows, _ROWS, data.scale)
        als = recommendation.ALS(
            numUserBlocks=blocks.count, numItemBlocks=blocks.count, **self.spark_params()
        )
        try:
            rows.cache().count()  # ALS first peeks at one row, which would kill a Python worker
            model = als.fit(rows)
        finally:
            rows.unpersist()
        return {
            "user_vectors": self._vectors(model.userFactors, data.users),
            "item_vectors": self._vectors(model.itemFactors, data.items),
        }

    def scorer(self, state: State, data: Dataset) -> Scorer:
        return FactorScorer(data.scale, Factors(state["user_vectors"], state["item_vectors"]))

    def _rows(self, block: Block, scale: Scale) -> Iterator[pa.Table]:
        users = block.ratings.row_of_entries() + block.users.start
        yield pa.table([users, block.ratings.indices, self.targets(block.ratings.values, scale)], _ROWS.names)

    def _vectors(self, factors: DataFrame, rows: int) -> Array:
        """As `Factors` takes them: zeros for the biases and for ids that the fit did not see."""
        table, vectors = collect_table(factors), np.zeros((rows + 1, self.rank + 1), np.float32)
        features = np.asarray(pc.list_flatten(table["features"]))
        vectors[np.asarray(table["id"]), :-1] = features.reshape(-1, self.rank)
        return vectors


@dataclass(frozen=True, kw_only=True)
class ImplicitALS(ALS):
    """ALS with implicitPrefs on who rated what. It predicts no ratings, but this is how ALS ranks well."""

    rank: int = setting(10, "Factors for each user and item.", at_least=1, search=(5, 10, 20, 64))
    reg_param: float = setting(
        0.1, "The L2 penalty, for each rating of a row.", at_least=0, search=(0.01, 0.1, 0.3, 1.0)
    )
    alpha: float = setting(10.0, "Confidence in a rated pair.", above=0, search=(1.0, 3.0, 10.0, 30.0))

    def targets(self, ratings: Array, scale: Scale) -> Array:
        return np.ones_like(ratings)

    def spark_params(self) -> dict[str, Any]:
        return super().spark_params() | {"implicitPrefs": True, "alpha": self.alpha}

    def scorer(self, state: State, data: Dataset) -> Scorer:
        # Where ALS has no answer, the average user's list is far better than a tie.
        users, has_rated = state["user_vectors"].copy(), np.append(data.user_counts > 0, False)
        users[~has_rated] = users[has_rated].mean(axis=0)
        scorer = super().scorer(state | {"user_vectors": users}, data)
        scorer.predicts_ratings = False
        return scorer
