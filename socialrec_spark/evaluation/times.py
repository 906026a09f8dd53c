"""The ratings' order in time, which blocks do not otherwise keep."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from socialrec_spark.core.backend import Blocks
from socialrec_spark.core.block import Block
from socialrec_spark.core.ids import IndexedData
from socialrec_spark.data.blocks import rating_blocks, tally
from socialrec_spark.data.columns import bad_rows, id_column, optional_name, refuse_bad_rows, time_column
from socialrec_spark.data.ingest import digest
from socialrec_spark.data.splits import uniform_by
from socialrec_spark.data.survey import RatingColumns
from socialrec_spark.engine.frames import Tables, collect_table
from socialrec_spark.errors import InputError
from socialrec_spark.kernels import sparse
from socialrec_spark.kernels.jit import Array

_SAMPLE = 200_000  # places a cut to about 0.1% of the rows, whatever their order or partitions


def dated(indexed: IndexedData, ratings: DataFrame, names: RatingColumns, source: str) -> IndexedData:
    """Each block's `extra` becomes, for each rating, the share of the rows that are earlier.

    A repeated pair has the time of its latest row.
    """
    name = optional_name(ratings, names.time, "time")
    if name is None:
        raise InputError(f"{source}: a split by time needs a column of times, and there is none")
    rows = ratings.select(
        id_column(ratings, names.user, source)[0].alias("user"),
        id_column(ratings, names.item, source)[0].alias("item"),
        time_column(ratings, name, source).alias("time"),
    )
    sample = collect_table(rows.orderBy(uniform_by(rows.columns, 0, "times")).limit(_SAMPLE).select("time"))
    refuse_bad_rows(source, bad_rows(sample, ["time"]))
    tables, data = Tables(rows), indexed.data
    placed = tables.map(_place_in_time, np.sort(np.asarray(sample["time"])))
    shares = rating_blocks(
        placed, indexed.users, indexed.items, data.bounds, data.blocks.tasks, add_repeats=False
    )
    blocks: Blocks[Block] = data.blocks.zip(shares).map(_with_shares).cache()
    checksum = np.asarray(tally(shares)[0]["checksum"])
    fingerprint = digest(np.frombuffer(indexed.fingerprint.encode(), np.uint8), checksum)
    return replace(indexed, data=replace(data, blocks=blocks), fingerprint=fingerprint)


def _place_in_time(table: pa.Table, sample: Array) -> pa.Table:
    earlier = np.searchsorted(sample, np.asarray(table["time"])) / len(sample)
    return table.add_column(2, "rating", pa.array(earlier, pa.float32()))


def _with_shares(both: tuple[Block, Block], _: None) -> Block:
    block, shares = both
    places = sparse.locate(shares.ratings, block.ratings.row_of_entries(), block.ratings.indices)
    return replace(block, extra=shares.ratings.values[places])
