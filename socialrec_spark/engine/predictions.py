"""Predictions for a DataFrame of pairs, keeping its other columns."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql.types import DoubleType, FloatType, MapType, StringType, StructField, StructType

from socialrec_spark.core.backend import Mail
from socialrec_spark.core.block import Block
from socialrec_spark.core.ids import IdIndex, IndexedData
from socialrec_spark.core.layouts import route
from socialrec_spark.core.scorer import Scorer
from socialrec_spark.engine.frames import Tables, frame_of
from socialrec_spark.engine.spark_blocks import on_spark
from socialrec_spark.errors import InputError
from socialrec_spark.kernels.jit import Array

COLD_START = ("none", "user", "item", "both")
_ROWS_AT_ONCE = 500_000


@dataclass(frozen=True)
class _Predictor:
    scorer: Scorer
    users: IdIndex
    items: IdIndex
    has_rated: Array  # (users + 1,); the last, for unknown users, is False
    columns: tuple[int, int]  # positions of the user and the item

    def numbers(self, pairs: pa.Table) -> tuple[Array, Array]:
        return self.users.find(pairs.column(self.columns[0])), self.items.find(pairs.column(self.columns[1]))

    def extended(self, pairs: pa.Table, block: Block | None, users: Array, items: Array) -> pa.Table:
        described = self.scorer.describe(block, users, items)
        cold = (~self.has_rated[users]).view(np.int8) + 2 * (items < 0).view(np.int8)
        added = [pa.array(described["prediction"].astype(np.float32)), pa.array(COLD_START).take(cold)]
        if levels := self.scorer.levels:
            starts = np.arange(len(users) + 1, dtype=np.int32) * len(levels)
            chances = described["probabilities"].astype(np.float32).ravel()
            added.append(pa.array(described["predictionStd"].astype(np.float32)))
            added.append(
                pa.MapArray.from_arrays(starts, np.tile(np.array(levels, float), len(users)), chances)
            )
        for number, column in enumerate(added):
            pairs = pairs.append_column(f"added {number}", column)
        return pairs


def predict(
    pairs: DataFrame, user: str, item: str, prediction: str, indexed: IndexedData, scorer: Scorer
) -> DataFrame:
    """`user` and `item` are exact column names; `prediction` names the new column."""
    added = [StructField(prediction, FloatType()), StructField("coldStart", StringType())]
    if scorer.levels:
        added.append(StructField(f"{prediction}Std", FloatType()))
        added.append(StructField("levelProbabilities", MapType(DoubleType(), FloatType())))
    taken = {name.lower() for name in pairs.columns}
    if clash := next((field.name for field in added if field.name.lower() in taken), None):
        raise InputError(f"the pairs already have a column {clash}; drop or rename it")
    schema = StructType([*pairs.schema, *added])
    has_rated = np.append(indexed.data.user_counts > 0, False)
    columns = (pairs.columns.index(user), pairs.columns.index(item))
    predictor = _Predictor(scorer, indexed.users, indexed.items, has_rated, columns)
    if scorer.predicts_from_friends:
        return _beside_friends(pairs, schema, predictor, indexed)
    return _in_place(pairs, schema, predictor)


def _in_place(pairs: DataFrame, schema: StructType, predictor: _Predictor) -> DataFrame:
    def extend(table: pa.Table, predictor: _Predictor) -> Iterator[pa.Table]:
        yield predictor.extended(table, None, *predictor.numbers(table))

    # Looking ids up hashes the whole index first, so a chunk is never much smaller than that.
    tables = Tables(pairs, chunk_rows=max(_ROWS_AT_ONCE, len(predictor.users)))
    return frame_of(pairs.sparkSession, tables, extend, schema, predictor)


def _beside_friends(
    pairs: DataFrame, schema: StructType, predictor: _Predictor, indexed: IndexedData
) -> DataFrame:
    """Pairs travel to their user's block, which has the friends' ratings."""
    bounds, blocks = indexed.data.bounds, on_spark(indexed.data.with_friends).detached()

    def send(table: pa.Table, predictor: _Predictor) -> Iterator[tuple[int, tuple[pa.Table, Array, Array]]]:
        for number, (users, items, rows) in route(bounds, *predictor.numbers(table), np.arange(len(table))):
            yield number, (table.take(rows), users, items)

    def extend(both: tuple[Block, Mail], predictor: _Predictor) -> Iterator[pa.Table]:
        block, mail = both
        if mail.pieces:
            tables, users, items = zip(*mail.pieces, strict=True)
            yield predictor.extended(
                pa.concat_tables(tables), block, np.concatenate(users), np.concatenate(items)
            )

    mail = Tables(pairs).shuffle(send, blocks.count, predictor, blocks.tasks)
    return frame_of(pairs.sparkSession, blocks.zip(mail), extend, schema, predictor)
