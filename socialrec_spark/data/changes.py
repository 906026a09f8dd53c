"""Apply changes to indexed data: new ratings and edges, unfollows, and users to forget."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from socialrec_spark.core.backend import Blocks
from socialrec_spark.core.block import Block, balanced_bounds
from socialrec_spark.core.dataset import ROW_WORK, count_ratings
from socialrec_spark.core.ids import IdIndex, IndexedData
from socialrec_spark.core.layouts import block_of_rows, route_rows
from socialrec_spark.core.statistics import State, Statistics, whole
from socialrec_spark.data import edges, scales
from socialrec_spark.data.blocks import overlaid, rating_blocks, tally
from socialrec_spark.data.columns import id_column, in_one_type
from socialrec_spark.data.edges import Follows
from socialrec_spark.data.ingest import DataSettings, Sources, fingerprint
from socialrec_spark.data.survey import survey
from socialrec_spark.engine.frames import collect_table
from socialrec_spark.engine.spark_blocks import on_spark
from socialrec_spark.errors import InputError
from socialrec_spark.kernels import sparse
from socialrec_spark.kernels.jit import Array
from socialrec_spark.kernels.sparse import Csr


@dataclass(frozen=True)
class Changes:
    """Where they disagree, forgetting beats unfollowing, and that beats a new rating or edge."""

    ratings: DataFrame | None = None  # each replaces the pair's earlier rating
    trust: DataFrame | None = None
    unfollows: DataFrame | None = None
    forget: DataFrame | None = None


def apply_changes(
    old: IndexedData, changes: Changes, settings: DataSettings, sources: Sources, implicit: bool
) -> IndexedData:
    """The rating scale and its mean stay as they were, since the fitted model is in their terms."""
    forgotten = _forgotten_ids(changes.forget, settings)
    graph = _changed_graph(old, changes, forgotten, settings, sources)
    ratings = changes.ratings
    if ratings is not None and changes.forget is not None:
        gone = changes.forget.select(
            id_column(changes.forget, settings.user_col, "forget")[0].cast("string").alias("gone")
        )
        user = id_column(ratings, settings.user_col, sources.ratings)[0].cast("string")
        ratings = ratings.join(gone, user == gone["gone"], "left_anti")
    seen = None if ratings is None else survey(ratings, settings.rating_columns, sources.ratings, implicit)

    stays = np.ones(len(old.users) + 1, bool)
    stays[old.users.find(forgotten)] = False
    kept = _counts_of_those_who_stay(old, stays[:-1])
    has_vector = False if old.data.embeddings is None else old.data.embeddings.any(axis=1) & stays[:-1]
    users = _index(
        old.users, kept["user_counts"] + has_vector, [graph.users.ids, *([seen.ids("user")] if seen else [])]
    )
    items = _index(old.items, kept["item_counts"], [seen.ids("item")] if seen else [])
    if not len(items):
        raise InputError("these changes would leave no ratings")
    new_users, new_items = users.find(old.users.ids), items.find(old.items.ids)
    work = np.zeros(len(users) + 1, np.int64)
    work[new_users] = kept["user_counts"]
    bounds = balanced_bounds(
        work[:-1] + (seen.counts_among("user", users) if seen else 0) + ROW_WORK, old.data.blocks.count
    )

    blocks = _renumbered(on_spark(old.data.blocks).detached(), new_users, new_items, bounds, len(items))
    if seen:
        new = rating_blocks(seen.tables, users, items, bounds, blocks.tasks, add_repeats=implicit)
        blocks = blocks.zip(new).map(overlaid)
    counts, spread = tally(blocks.cache())
    if seen:
        seen.tables.uncache()
    try:
        if implicit:
            scales.scale_of_counts(spread, sources.ratings)
        else:
            scales.check_within(spread, old.data.scale.low, old.data.scale.high, sources.ratings)
    except InputError:
        blocks.release()
        raise
    sums, follows = whole(counts), graph.among(users)
    data = replace(
        old.data,
        blocks=blocks,
        bounds=bounds,
        user_counts=sums["user_counts"],
        item_counts=sums["item_counts"],
        follows=follows,
        embeddings=None,
    )
    return IndexedData(data, users, items, fingerprint(users, items, sums["checksum"], follows))


def _forgotten_ids(forget: DataFrame | None, settings: DataSettings) -> pa.Array:
    if forget is None:
        return pa.array([], pa.string())
    return (
        collect_table(forget.select(id_column(forget, settings.user_col, "forget")[0]))
        .column(0)
        .combine_chunks()
    )


def _index(old: IdIndex, counts: Array, added: list[pa.Array]) -> IdIndex:
    return IdIndex.of(*in_one_type([old.ids.filter(counts > 0), *added], old.sql_type))


def _changed_graph(
    old: IndexedData, changes: Changes, forgotten: pa.Array, settings: DataSettings, sources: Sources
) -> Follows:
    graph = edges.linked_only(old.users, old.data.follows, {})
    users, follows = graph.users, graph.edges
    if changes.trust is not None:
        given = settings.read_edges(changes.trust, sources.trust)
        added = edges.clean(given)
        users = IdIndex.of(*in_one_type([users.ids, added.users.ids], users.sql_type))
        follows = sparse.overlay(graph.among(users), added.among(users))
        src, dst = (ends[given.weight <= 0] for ends in given.among(users))
        follows = edges.without(follows, src, dst, both_ways=True)
    if changes.unfollows is not None:
        ended = replace(settings, weight_col=None).read_edges(changes.unfollows, "unfollows")
        follows = edges.without(follows, *ended.among(users), both_ways=not old.data.directed)
    if len(forgotten):
        stays = np.ones(len(users) + 1, bool)
        stays[users.find(forgotten)] = False
        follows = sparse.keep_entries(follows, stays[follows.row_of_entries()] & stays[follows.indices])
    return edges.linked_only(users, follows, {})


def _counts_of_those_who_stay(old: IndexedData, stays: Array) -> State:
    def count(block: Block, stays: Array) -> Statistics:
        rows = np.where(stays[block.span("user")], np.arange(len(block.users), dtype=np.int32), np.int32(-1))
        return count_ratings(replace(block, ratings=sparse.take_rows(block.ratings, rows)))

    if stays.all():
        return {"user_counts": old.data.user_counts, "item_counts": old.data.item_counts}
    return old.data.blocks.sum(count, stays)


def _renumbered(
    blocks: Blocks[Block], new_users: Array, new_items: Array, bounds: Array, items: int
) -> Blocks[Block]:
    """Old and new numbers are both in hash order, so rows stay sorted and few change block."""

    def send(block: Block, numbers: tuple[Array, Array]) -> Iterator[tuple[int, tuple[Array, Csr]]]:
        ratings = block.ratings._replace(indices=numbers[1][block.ratings.indices])
        return route_rows(bounds, numbers[0][block.span("user")], ratings)

    mail = blocks.shuffle(send, len(bounds) - 1, (new_users, new_items))
    return mail.map(lambda mail, _: block_of_rows(bounds, items, mail))
