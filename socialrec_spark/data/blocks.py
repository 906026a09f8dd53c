"""The second pass: number the ids, send each rating to its user's block, and settle repeated pairs."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from socialrec_spark.core.backend import Blocks, Mail
from socialrec_spark.core.block import Block, range_of
from socialrec_spark.core.dataset import count_ratings
from socialrec_spark.core.ids import IdIndex
from socialrec_spark.core.layouts import joined, route
from socialrec_spark.core.statistics import add
from socialrec_spark.data.scales import Spread, spread_of
from socialrec_spark.engine.frames import RATINGS_PER_TASK
from socialrec_spark.kernels import draws, sparse
from socialrec_spark.kernels.jit import Array, kernel
from socialrec_spark.kernels.sparse import Csr

_WORTH_A_TASK = 100_000  # fewer ratings than this take less time than starting a task


def default_block_count(ratings: int, cores: int) -> int:
    if ratings < cores * _WORTH_A_TASK:
        return max(ratings // _WORTH_A_TASK, 1)
    return cores * -(-ratings // (cores * RATINGS_PER_TASK))


def rating_blocks(
    tables: Blocks[pa.Table], users: IdIndex, items: IdIndex, bounds: Array, tasks: int, add_repeats: bool
) -> Blocks[Block]:
    """Rows whose user is not in the index are left out."""
    item_count = len(items)

    def send(table: pa.Table, indexes: tuple[IdIndex, IdIndex]) -> Iterator[tuple[int, tuple[Array, ...]]]:
        columns = [index.find(table[name]) for index, name in zip(indexes, ("user", "item"), strict=True)]
        columns += [np.asarray(column) for column in table.columns[2:]]
        known = (columns[0] >= 0) & (columns[1] >= 0)
        return route(bounds, *(columns if known.all() else (column[known] for column in columns)))

    def receive(mail: Mail, _: None) -> Block:
        own = range_of(bounds, mail.number)
        has_time = any(len(piece) > 3 for piece in mail.pieces)
        rows, columns, ratings, *time = joined(mail, np.int32, np.int32, np.float32, *[np.float64] * has_time)
        rows -= own.start
        given = sparse.from_entries(
            rows, columns, np.arange(len(rows), dtype=np.int32), (len(own), item_count)
        )
        times = time[0] if time else np.empty(0)
        return Block(own, range(item_count), _settle_repeats(given, ratings, times, add_repeats))

    return tables.shuffle(send, len(bounds) - 1, (users, items), tasks).map(receive)


@kernel
def _settle_repeats(given: Csr, ratings: Array, times: Array, add_repeats: bool) -> Csr:
    """The mean, or the sum, of each pair's latest rows. The values of `given` index `ratings` and `times`."""
    indptr = np.zeros(len(given.indptr), np.int64)
    indices, values = np.empty(len(ratings), np.int32), np.empty(len(ratings), np.float32)
    in_order = ratings[given.values]
    count = 0
    for row in range(len(indptr) - 1):
        start, end = given.indptr[row], given.indptr[row + 1]
        while start < end:
            stop = start + 1
            while stop < end and given.indices[stop] == given.indices[start]:
                stop += 1
            indices[count], values[count] = given.indices[start], in_order[start]
            if stop > start + 1:
                repeats = in_order[start:stop]
                if len(times):
                    when = times[given.values[start:stop]]
                    repeats = repeats[when == when.max()]
                # Sorted, so that the rows' order has no effect.
                total = np.sort(repeats).astype(np.float64).sum()
                values[count] = total if add_repeats else total / len(repeats)
            count, start = count + 1, stop
        indptr[row + 1] = count
    return Csr(indptr, indices[:count], values[:count])


def overlaid(both: tuple[Block, Block], _: None) -> Block:
    """The first block's ratings, with the second's added or put in their place."""
    old, new = both
    return replace(old, ratings=sparse.overlay(old.ratings, new.ratings))


def tally(blocks: Blocks[Block]) -> tuple[dict[str, Any], Spread]:
    """Each user's and item's count with a checksum that does not depend on the blocks, and the ratings' spread."""

    def look(block: Block, _: None) -> tuple[dict[str, Any], Spread]:
        checksum = np.array([_checksum(block.ratings, block.users.start)], np.uint64)
        return count_ratings(block) | {"checksum": checksum}, spread_of(block.ratings.values)

    return blocks.reduce(look, lambda left, right: (add(left[0], right[0]), left[1].merge(right[1])))


@kernel
def _checksum(ratings: Csr, first_user: int) -> np.uint64:
    bits, total = ratings.values.view(np.uint32), np.uint64(0)
    for row in range(len(ratings.indptr) - 1):
        key = draws.mix(np.uint64(0), first_user + row)
        for entry in range(ratings.indptr[row], ratings.indptr[row + 1]):
            total += draws.mix(key, np.int64(ratings.indices[entry]) << 32 | bits[entry])
    return total
