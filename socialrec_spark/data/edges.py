"""The social graph: checked, cleaned, and held on the driver."""

from dataclasses import dataclass, field

import numpy as np
from pyspark.sql import DataFrame

from socialrec_spark.core.ids import Column, IdIndex, distinct
from socialrec_spark.data.columns import (
    bad_rows,
    id_column,
    in_one_type,
    number_column,
    optional_name,
    refuse_bad_rows,
)
from socialrec_spark.engine.frames import collect_table
from socialrec_spark.errors import InputError
from socialrec_spark.kernels import sparse
from socialrec_spark.kernels.jit import Array
from socialrec_spark.kernels.sparse import Csr


@dataclass(frozen=True)
class Edges:
    """Rows as they were given."""

    src: Column
    dst: Column
    weight: Array
    sql_type: str
    source: str

    def among(self, users: IdIndex) -> tuple[Array, Array]:
        return users.find(self.src), users.find(self.dst)


@dataclass(frozen=True)
class Follows:
    """Clean edges among exactly the users who have one."""

    users: IdIndex
    edges: Csr
    cleaned: dict[str, int] = field(default_factory=dict)

    def among(self, users: IdIndex) -> Csr:
        """The edges in the numbering of a larger index. Both are in hash order, so rows stay sorted."""
        numbers = users.find(self.users.ids)
        lengths = np.zeros(len(users), np.int64)
        lengths[numbers] = self.edges.lengths()
        return Csr(sparse.offsets(lengths), numbers[self.edges.indices], self.edges.values)


def read_edges(frame: DataFrame, src: str, dst: str, weight: str | None, source: str) -> Edges:
    (src_ids, sql_type), (dst_ids, _) = id_column(frame, src, source), id_column(frame, dst, source)
    columns = [src_ids.alias("src"), dst_ids.alias("dst")]
    if weight := optional_name(frame, weight, "weight"):
        columns.append(number_column(frame, weight, source).cast("float").alias("weight"))
    table = collect_table(frame.select(*columns))
    refuse_bad_rows(source, bad_rows(table, ["weight"]))
    weights = np.array(table["weight"]) if weight else np.ones(len(table), np.float32)
    return Edges(table["src"], table["dst"], weights, sql_type, source)


def clean(edges: Edges) -> Follows:
    """Drop self-loops and repeats (the largest weight stays). A weight of zero or less cancels both directions."""
    users = IdIndex.of(*in_one_type([distinct([edges.src]), distinct([edges.dst])], edges.sql_type))
    (src, dst), shape = edges.among(users), (len(users), len(users))
    is_loop = src == dst
    is_hostile = (edges.weight <= 0) & ~is_loop
    is_friendly = ~(is_loop | is_hostile)
    given = sparse.from_entries(src[is_friendly], dst[is_friendly], edges.weight[is_friendly], shape)
    is_first = sparse.first_of_repeats(given)
    follows = sparse.keep_entries(given, is_first)
    if follows.entries < given.entries:
        follows = follows._replace(values=np.maximum.reduceat(given.values, np.flatnonzero(is_first)))
    kept = without(follows, src[is_hostile], dst[is_hostile], both_ways=True)
    cleaned = {
        "selfLoops": int(is_loop.sum()),
        "repeatedEdges": given.entries - follows.entries,
        "nonPositiveEdges": int(is_hostile.sum()),
        "cancelledEdges": follows.entries - kept.entries,
    }
    return linked_only(users, kept, cleaned)


def friendships(edges: Edges) -> Follows:
    """`clean`, for a graph that is of no use if nothing is left."""
    follows = clean(edges)
    if not follows.edges.entries:
        raise InputError(f"{edges.source}: there is no edge of positive weight between two users")
    return follows


def without(follows: Csr, src: Array, dst: Array, both_ways: bool) -> Csr:
    if not len(src):
        return follows
    keep = np.ones(follows.entries + 1, bool)
    keep[sparse.locate(follows, src, dst)] = False
    if both_ways:
        keep[sparse.locate(follows, dst, src)] = False
    return sparse.keep_entries(follows, keep[:-1])


def linked_only(users: IdIndex, follows: Csr, cleaned: dict[str, int]) -> Follows:
    linked, edges = sparse.without_isolated(follows)
    return Follows(IdIndex(users.ids.filter(linked), users.sql_type), edges, cleaned)
