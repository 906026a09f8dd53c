"""A block: one rectangle of the rating matrix.

Users and items are numbered in the order of their ids' hashes, and one side is cut into ranges.
With 4 users, 3 items and two blocks cut by user:

              item 0  1  2
    block 0   user 0  5  .  3      users=range(0, 2), items=range(0, 3)
              user 1  .  4  .      ratings: indptr [0 2 3], indices [0 2 1], values [5 3 4]
    block 1   user 2  .  .  1      users=range(2, 4), items=range(0, 3)
              user 3  .  .  .      ratings: indptr [0 1 1], indices [2], values [1]

Rows are users whichever side is cut, and rows and columns count from the block's own corner.
A block holds every rating of the side that it is cut by, so it can update that side by itself.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from socialrec_spark.core.statistics import Rows
from socialrec_spark.kernels.jit import Array
from socialrec_spark.kernels.sparse import Csr, slice_rows, take_rows

Side = Literal["user", "item"]
SIDES: tuple[Side, Side] = ("user", "item")
_NUMBERS_AT_ONCE = 2**22


def opposite(side: Side) -> Side:
    return "item" if side == "user" else "user"


@dataclass(frozen=True)
class Block:
    users: range
    items: range
    ratings: Csr  # in the data's own units
    cut: Side = "user"
    friends_ratings: Csr | None = None  # a row for every user of the data, filled for friends of these users
    extra: Any = None  # whatever an algorithm works out once and needs in every round

    def span(self, side: Side) -> slice:
        """This block's part of an array with a row for each user, or each item."""
        ids = self.users if side == "user" else self.items
        return slice(ids.start, ids.stop)

    def rows(self, side: Side, values: Array) -> Rows:
        return Rows(self.span(side).start, values)

    def parts(self, pairs: Sequence[Csr], width: int) -> Iterator[tuple[slice, list[Csr]]]:
        """Rows of the side that the block is cut by, and their part of `pairs`; at least one part.

        Users come in parts whose tables, `width` numbers to a row, are small enough to reuse their memory.
        """
        if self.cut == "item" or not self.users:
            yield self.span(self.cut), list(pairs)
            return
        users, step = range(len(self.users)), max(_NUMBERS_AT_ONCE // width, 1)
        for start in users[::step]:
            ids = self.users[start : start + step]
            yield (
                slice(ids.start, ids.stop),
                [slice_rows(matrix, users[start : start + step]) for matrix in pairs],
            )

    def local(self, users: Array) -> Array:
        """Row numbers within the block; an unknown user stays -1."""
        return np.where(users >= 0, users - self.users.start, -1).astype(np.int32)

    def rated_by(self, users: Array) -> Csr:
        return take_rows(self.ratings, self.local(users))


def balanced_bounds(work: Array, blocks: int) -> Array:
    """(blocks + 1,) boundaries of ranges with about equal work. A range may be empty."""
    ends = np.cumsum(work, dtype=np.float64)
    inner = np.searchsorted(ends, ends[-1] * np.arange(1, blocks) / blocks)
    return np.concatenate([[0], inner, [len(work)]]).astype(np.int64)


def block_of(bounds: Array, ids: Array) -> Array:
    """The block that holds each id. Unknown ids (below 0) go to block 0."""
    owners = np.repeat(np.arange(len(bounds) - 1, dtype=np.int32), np.diff(bounds))
    return np.append(owners, np.int32(0))[np.maximum(ids, -1)]


def range_of(bounds: Array, number: int) -> range:
    return range(int(bounds[number]), int(bounds[number + 1]))
