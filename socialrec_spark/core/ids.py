"""Numbering of ids. The order follows a hash of each id's text, so that 7 and "7" get the same number,
the input's order has no effect, and any range of numbers is a random sample."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from socialrec_spark.core.dataset import Dataset
from socialrec_spark.kernels.draws import hash_texts
from socialrec_spark.kernels.jit import Array

Column: TypeAlias = pa.Array | pa.ChunkedArray


def as_text(ids: Column) -> Column:
    return ids.cast(pa.large_string())


def text_hashes(ids: pa.Array) -> Array:
    text = as_text(ids)
    _, offsets, characters = text.buffers()
    bounds = np.frombuffer(offsets, np.int64)[text.offset : text.offset + len(text) + 1]
    return hash_texts(bounds.copy(), np.frombuffer(characters or b"", np.uint8).copy())


def positions(ids: Column, among: pa.Array) -> Array:
    """Where each id stands in `among`, or -1. Integers match their own text."""
    both_integers = pa.types.is_integer(ids.type) and pa.types.is_integer(among.type)
    if ids.type != among.type:
        ids, among = (
            column.cast(pa.int64()) if both_integers else as_text(column) for column in (ids, among)
        )
    return np.require(pc.index_in(ids, value_set=among, skip_nulls=True).fill_null(-1), requirements="W")


def distinct(columns: Sequence[Column]) -> pa.Array:
    """The distinct ids of columns of one type."""
    chunks = [chunk for column in columns for chunk in getattr(column, "chunks", [column])]
    ids = pa.chunked_array(chunks, columns[0].type)
    if not (size := _table_size(ids)):
        return pc.unique(ids)
    is_present = np.zeros(size, bool)
    for chunk in chunks:
        is_present[np.asarray(chunk)] = True
    return pa.array(np.flatnonzero(is_present), ids.type)


def counted(ids: Column, counts: Column | None = None) -> pa.Table:
    """Each distinct `id` and its `count`. A row counts once unless `counts` says otherwise."""
    if _table_size(ids):
        totals = np.bincount(ids, counts)
        present = np.flatnonzero(totals)
        columns = [pa.array(present, ids.type), totals[present].astype(np.int64)]
    elif counts is None:
        columns = pc.value_counts(ids).flatten()
    else:
        groups = pa.table({"id": ids, "count": counts}).group_by("id", use_threads=False)
        columns = groups.aggregate([("count", "sum")]).select(["id", "count_sum"]).columns
    # The chunks are slices of one buffer, and each would be pickled with all of it.
    return pa.table(columns, names=["id", "count"]).combine_chunks()


def _table_size(ids: Column) -> int:
    """Most integer ids are small, and a table by value is then several times faster than hashing. Else 0."""
    if not pa.types.is_integer(ids.type) or ids.null_count or not len(ids):
        return 0
    ends = pc.min_max(ids).as_py()
    return ends["max"] + 1 if ends["min"] >= 0 and ends["max"] <= 8 * len(ids) else 0


@dataclass(frozen=True)
class IdIndex:
    ids: pa.Array  # int64 or text, by number
    sql_type: str  # what the ids came in as, and go out as

    @classmethod
    def of(cls, columns: Sequence[Column], sql_type: str) -> "IdIndex":
        ids = distinct(columns)
        return cls(ids.take(np.argsort(text_hashes(ids))) if len(ids) else ids, sql_type)

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def is_integer(self) -> bool:
        return pa.types.is_integer(self.ids.type)

    def find(self, ids: Column) -> Array:
        """int32 numbers; -1 for an unknown or null id."""
        if pa.types.is_integer(ids.type) and not ids.null_count and self._by_value is not None:
            values = np.asarray(ids, np.int64).view(np.uint64)
            return self._by_value[np.minimum(values, len(self._by_value) - 1).view(np.int64)]
        return positions(ids, self.ids)

    @cached_property
    def _by_value(self) -> Array | None:
        if not (size := _table_size(self.ids)):
            return None
        table = np.full(size + 1, -1, np.int32)
        table[self.ids.to_numpy()] = np.arange(len(self))
        return table


@dataclass(frozen=True)
class IndexedData:
    """A data set with the ids behind its numbers."""

    data: Dataset
    users: IdIndex
    items: IdIndex
    fingerprint: str  # of the ids, ratings and edges
