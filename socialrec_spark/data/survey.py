"""The first pass over ratings: their faults, and each distinct id with its count."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from socialrec_spark.core.block import SIDES, Side
from socialrec_spark.core.ids import IdIndex, counted
from socialrec_spark.data.columns import (
    bad_rows,
    id_column,
    number_column,
    optional_name,
    refuse_bad_rows,
    time_column,
)
from socialrec_spark.engine.frames import Tables
from socialrec_spark.kernels.jit import Array


class RatingColumns(NamedTuple):
    user: str
    item: str
    rating: str
    time: str | None = None


@dataclass(frozen=True)
class Survey:
    tables: Tables  # user, item, rating and perhaps time; cached, since a second read might give other rows
    rows: int
    counts: dict[Side, pa.Table]  # id, count
    sql_types: dict[Side, str]

    def ids(self, side: Side) -> pa.Array:
        return self.counts[side]["id"].combine_chunks()

    def counts_among(self, side: Side, index: IdIndex) -> Array:
        counts = np.zeros(len(index) + 1, np.int64)
        counts[index.find(self.ids(side))] = self.counts[side]["count"]
        return counts[:-1]


def survey(frame: DataFrame, names: RatingColumns, source: str, implicit: bool = False) -> Survey:
    """With `implicit`, the rating column holds counts, and every row counts once if there is none."""
    (users, user_type), (items, item_type) = (id_column(frame, name, source) for name in names[:2])
    has_values = not implicit or names.rating != "rating" or optional_name(frame, None, "rating")
    values = number_column(frame, names.rating, source) if has_values else F.lit(1)
    columns = [users.alias("user"), items.alias("item"), values.cast("float").alias("rating")]
    if not implicit and (time := optional_name(frame, names.time, "time")):
        columns.append(time_column(frame, time, source).alias("time"))
    selected = frame.select(*columns)
    if implicit:
        selected = selected.where("rating IS NULL OR rating != 0")
    tables = Tables(selected).cache()
    try:
        faults, counts = tables.reduce(_look, _merge)
        refuse_bad_rows(source, faults)
    except BaseException:
        tables.release()
        raise
    rows = pc.sum(counts["user"]["count"]).as_py() or 0
    return Survey(tables, rows, counts, {"user": user_type, "item": item_type})


_Seen = tuple[dict[str, tuple[int, str]], dict[Side, pa.Table]]


def _look(table: pa.Table, _: None) -> _Seen:
    return bad_rows(table, ["rating", "time"]), {side: counted(table[side]) for side in SIDES}


def _merge(left: _Seen, right: _Seen) -> _Seen:
    faults = dict(left[0])
    for problem, (count, example) in right[0].items():
        so_far, first_example = faults.get(problem, (0, example))
        faults[problem] = (so_far + count, first_example)
    both = {side: pa.concat_tables([left[1][side], right[1][side]]) for side in SIDES}
    return faults, {side: counted(*table.columns) for side, table in both.items()}
