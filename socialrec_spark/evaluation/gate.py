"""Whether a new model may replace the live one."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import StringType, StructType

from socialrec_spark.core.block import Block
from socialrec_spark.core.ids import IdIndex
from socialrec_spark.engine.frames import frame_of
from socialrec_spark.engine.spark_blocks import on_spark
from socialrec_spark.errors import InputError, WorseModelError
from socialrec_spark.evaluation.evaluate import evaluate
from socialrec_spark.ml.model import RecommenderModel


def check_not_worse(new: RecommenderModel, live: RecommenderModel, test: DataFrame, margin: float) -> str:
    """Compare RMSE, or NDCG@10 if either only ranks, on the test rows that neither model was trained on."""
    trained_on = _training_pairs(new).union(_training_pairs(live))
    same = [F.col(side).cast("string") == trained_on[f"seen_{side}"] for side in ("user", "item")]
    unseen = test.join(trained_on, same, "left_anti").cache()
    try:
        if not (rows := unseen.count()):
            raise InputError(
                "the live model or the new one was trained on every test row, so they cannot be compared"
            )
        by_error = not (new.fitted.algorithm.is_implicit or live.fitted.algorithm.is_implicit)
        metric, k = ("rmse", None) if by_error else ("ndcg", 10)
        results = (evaluate(model, unseen, k, baselines=False, fullList=False) for model in (new, live))
        ours, theirs = (next(iter(result.values()))["all"][metric] or 0.0 for result in results)
    finally:
        unseen.unpersist()
    verdict = (
        f"{metric.upper()} is {ours:.4f} against {theirs:.4f} for the live model, on {rows:,} rows that "
        "neither has seen"
    )
    if (ours - theirs if by_error else theirs - ours) > margin:
        raise WorseModelError(f"not published: {verdict}")
    return verdict


def _training_pairs(model: RecommenderModel) -> DataFrame:
    def table(block: Block, indexes: tuple[IdIndex, IdIndex]) -> Iterator[pa.Table]:
        users = block.ratings.row_of_entries() + np.int32(block.users.start)
        yield pa.table(
            {"user": indexes[0].ids.take(users), "item": indexes[1].ids.take(block.ratings.indices)}
        )

    indexed, schema = (
        model.fitted.indexed,
        StructType().add("seen_user", StringType()).add("seen_item", StringType()),
    )
    return frame_of(
        model.fitted.spark, on_spark(indexed.data.blocks), table, schema, (indexed.users, indexed.items)
    )
