"""Top-k lists, made in each user's block. Items that a user has rated are left out here, for every model."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import (
    ArrayType,
    DataType,
    FloatType,
    MapType,
    StringType,
    StructType,
    _parse_datatype_string,
)

from socialrec_spark.core.backend import Mail
from socialrec_spark.core.block import Block
from socialrec_spark.core.ids import IdIndex, IndexedData, distinct, positions
from socialrec_spark.core.layouts import route
from socialrec_spark.core.scorer import Scorer
from socialrec_spark.engine.frames import Tables, collect_table, frame_of
from socialrec_spark.engine.predictions import COLD_START
from socialrec_spark.engine.spark_blocks import SparkBlocks, on_spark
from socialrec_spark.kernels import sparse
from socialrec_spark.kernels.friends import batches
from socialrec_spark.kernels.jit import Array
from socialrec_spark.kernels.sparse import Csr
from socialrec_spark.kernels.top_k import Lists, as_pairs

_PLACES_AT_ONCE = 2**22


@dataclass(frozen=True)
class Request:
    k: int
    users: DataFrame | None = None  # one column of ids; everyone if None
    items: DataFrame | None = None  # one column: what may be shown
    exclude: DataFrame | None = None  # two columns: pairs that may not
    explain: bool = False


@dataclass(frozen=True)
class _Recommender:
    scorer: Scorer
    users: IdIndex
    items: IdIndex
    allowed: Array
    k: int
    explain: bool
    item_name: str

    def tables(self, block: Block, asked: Mail | None, excluded: Mail | None) -> Iterator[pa.Table]:
        if asked is None:
            ids, users = self.users.ids[block.span("user")], np.array(block.users, np.int32)
        elif asked.pieces:
            ids = distinct([piece.column(0) for piece in asked.pieces]).drop_null()
            users = self.users.find(ids)
        else:
            return
        hidden = block.rated_by(users)
        is_cold = hidden.lengths() == 0
        if excluded and excluded.pieces:
            hidden = self._with_excluded(hidden, ids, pa.concat_tables(excluded.pieces))
        for part in batches(np.full(len(users), self.k), _PLACES_AT_ONCE):
            unwanted = sparse.slice_rows(hidden, range(part.start, part.stop))
            lists = self.scorer.best(block, users[part], self.k, unwanted, self.allowed)
            column, cold = (
                self._column(block, users[part], lists),
                pa.array(COLD_START).take(is_cold[part].view(np.int8)),
            )
            yield pa.table({"user": ids[part], "recommendations": column, "coldStart": cold})

    def _with_excluded(self, hidden: Csr, ids: pa.Array, pairs: pa.Table) -> Csr:
        rows, items = positions(pairs.column(0), ids), self.items.find(pairs.column(1))
        known = (rows >= 0) & (items >= 0)
        shape = (len(ids), len(self.items))
        excluded = sparse.from_entries(rows[known], items[known], np.ones(known.sum(), np.float32), shape)
        rated = hidden._replace(values=np.ones_like(hidden.values))
        return sparse.from_scipy((rated.to_scipy(shape[1]) + excluded.to_scipy(shape[1])).tocoo())

    def _column(self, block: Block, users: Array, lists: Lists) -> pa.Array:
        listed, scores = as_pairs(lists), lists.scores[lists.items >= 0]
        fields = {
            self.item_name: self.items.ids.take(listed.indices),
            "rating": pa.array(self.scorer.scale.restore(scores) if self.scorer.ranks_by_rating else scores),
        }
        if self.explain:
            reasons, signals = self.scorer.explain(block, users, lists), self.scorer.signals
            starts = np.arange(listed.entries + 1, dtype=np.int32) * len(signals)
            names = pa.array(signals).take(np.tile(np.arange(len(signals)), listed.entries))
            fields["shares"] = pa.MapArray.from_arrays(
                starts, names, reasons.shares.astype(np.float32).ravel()
            )
            fields["friends"] = _id_lists(self.users, reasons.friends)
            fields["ownItems"] = _id_lists(self.items, reasons.items)
        entries = pa.StructArray.from_arrays(list(fields.values()), list(fields))
        return pa.ListArray.from_arrays(listed.indptr.astype(np.int32), entries)


def _id_lists(index: IdIndex, numbers: Array) -> pa.Array:
    starts = sparse.offsets((numbers >= 0).sum(axis=1)).astype(np.int32)
    return pa.ListArray.from_arrays(starts, index.ids.take(numbers[numbers >= 0]))


def id_type(index: IdIndex) -> DataType:
    return _parse_datatype_string(index.sql_type)


def recommend(
    spark: SparkSession,
    request: Request,
    user_name: str,
    item_name: str,
    indexed: IndexedData,
    scorer: Scorer,
) -> DataFrame:
    """The user, `recommendations`, an array of (item, rating) with the best first, and `coldStart`."""
    data = indexed.data
    allowed = np.full(data.items + 1, request.items is None)
    if request.items is not None:
        allowed[indexed.items.find(collect_table(request.items.distinct()).column(0))] = True
    k = max(min(request.k, int(allowed[:-1].sum())), 1)
    shared = _Recommender(scorer, indexed.users, indexed.items, allowed[:-1], k, request.explain, item_name)

    own = on_spark(data.with_friends if scorer.ranks_from_friends else data.blocks).detached()
    work = own.map(lambda block, _: {"block": block, "asked": None, "excluded": None})
    for name, frame in [("asked", request.users), ("excluded", request.exclude)]:
        if frame is not None:
            mail = _to_blocks(frame, indexed)
            work = work.zip(mail).map(lambda both, _, name=name: both[0] | {name: both[1]})  # type: ignore[misc]

    entry = StructType().add(item_name, id_type(indexed.items)).add("rating", FloatType())
    if request.explain:
        entry.add("shares", MapType(StringType(), FloatType()))
        entry.add("friends", ArrayType(id_type(indexed.users))).add(
            "ownItems", ArrayType(id_type(indexed.items))
        )
    user_type = id_type(indexed.users) if request.users is None else request.users.schema[0].dataType
    schema = (
        StructType()
        .add(user_name, user_type)
        .add("recommendations", ArrayType(entry))
        .add("coldStart", StringType())
    )
    return frame_of(spark, work, lambda parts, shared: shared.tables(**parts), schema, shared)


def _to_blocks(frame: DataFrame, indexed: IndexedData) -> SparkBlocks[Mail]:
    """Rows go to the block of the user in their first column."""
    bounds = indexed.data.bounds

    def send(table: pa.Table, users: IdIndex) -> Iterator[tuple[int, pa.Table]]:
        for number, (_, rows) in route(bounds, users.find(table.column(0)), np.arange(len(table))):
            yield number, table.take(rows)

    return Tables(frame).shuffle(send, len(bounds) - 1, indexed.users, indexed.data.blocks.tasks)
