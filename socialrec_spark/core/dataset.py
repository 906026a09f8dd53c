"""Indexed training data: ratings in blocks, and on the driver only what has a row for each user, item or edge."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from socialrec_spark.core import layouts
from socialrec_spark.core.backend import Blocks, LocalBlocks
from socialrec_spark.core.block import Block, Side, balanced_bounds, range_of
from socialrec_spark.core.scale import Scale
from socialrec_spark.core.statistics import Statistics
from socialrec_spark.kernels import draws, sparse
from socialrec_spark.kernels.jit import Array
from socialrec_spark.kernels.sparse import Csr

ROW_WORK = 8  # solving a row costs about as much as this many ratings
MOST_LEVELS = 24  # more distinct ratings than this make a continuous scale


class Pairs(NamedTuple):
    """Rated pairs by index, in no order; -1 is an id that the training data lacks."""

    users: Array
    items: Array
    ratings: Array


@dataclass(frozen=True)
class Dataset:
    blocks: Blocks[Block]  # cut by user
    bounds: Array
    user_counts: Array
    item_counts: Array
    scale: Scale
    follows: Csr  # the edges as given, cleaned; no entries without a graph
    directed: bool = False
    embeddings: Array | None = None  # (users, dimensions), for the models that take them
    # Other cuts of the blocks, each made on first use.
    _layouts: dict[str, Blocks[Block]] = field(default_factory=dict, init=False, compare=False)

    @property
    def users(self) -> int:
        return len(self.user_counts)

    @property
    def items(self) -> int:
        return len(self.item_counts)

    @property
    def ratings(self) -> int:
        return int(self.item_counts.sum())

    def counts(self, side: Side) -> Array:
        return self.user_counts if side == "user" else self.item_counts

    @cached_property
    def graph(self) -> Csr:
        """Row u lists the friends of u."""
        return self.follows if self.directed else symmetric(self.follows)

    @property
    def cut(self) -> Side:
        """The side with more rows. Its statistics stay in the blocks; only the other side's travel."""
        return "user" if self.users >= self.items else "item"

    @cached_property
    def item_bounds(self) -> Array:
        return balanced_bounds(self.item_counts + ROW_WORK, self.blocks.count)

    @property
    def by_item(self) -> Blocks[Block]:
        if "by_item" not in self._layouts:
            self._layouts["by_item"] = layouts.cut_by_item(self.blocks, self.item_bounds).cache()
        return self._layouts["by_item"]

    @property
    def training_blocks(self) -> Blocks[Block]:
        return self.blocks if self.cut == "user" else self.by_item

    @property
    def with_friends(self) -> Blocks[Block]:
        if "with_friends" not in self._layouts:
            self._layouts["with_friends"] = layouts.add_friends_ratings(
                self.blocks, self.bounds, self.graph
            ).cache()
        return self._layouts["with_friends"]

    def release_working_blocks(self) -> None:
        """Free what a fit made. Scoring needs only the ratings, and perhaps `with_friends`."""
        self._layouts.pop("by_item", None)
        with_friends = self._layouts.get("with_friends")
        self.blocks.release_derived(keep=with_friends)
        if with_friends is not None:
            with_friends.release_derived()

    def uncache(self) -> None:
        for blocks in (self.blocks, *self._layouts.values()):
            blocks.uncache()

    def split(self, fraction: float, seed: int, purpose: str) -> tuple["Dataset", Blocks[Pairs]]:
        """Hold out a fraction of the ratings, keeping every user's and item's number."""
        key = draws.stream(seed, purpose)

        def is_held_out(block: Block) -> tuple[Array, Array]:
            users = block.ratings.row_of_entries() + np.int32(block.users.start)
            return users, draws.uniform_for_pairs(key, users, block.ratings.indices) < fraction

        def kept(block: Block, _: None) -> Block:
            return replace(block, ratings=sparse.keep_entries(block.ratings, ~is_held_out(block)[1]))

        def held_out(block: Block, _: None) -> Pairs:
            users, mask = is_held_out(block)
            return Pairs(users[mask], block.ratings.indices[mask], block.ratings.values[mask])

        blocks = self.blocks.map(kept).cache()
        counts = blocks.sum(count_ratings)
        rest = replace(
            self, blocks=blocks, user_counts=counts["user_counts"], item_counts=counts["item_counts"]
        )
        vars(rest)["graph"] = self.graph  # the same graph, so it need not be made again
        return rest, self.blocks.map(held_out).cache()


def symmetric(follows: Csr) -> Csr:
    matrix = follows.to_scipy(follows.rows)
    return sparse.from_scipy(matrix.maximum(matrix.T))


def count_ratings(block: Block, _: None = None) -> Statistics:
    item_counts = np.bincount(block.ratings.indices, minlength=len(block.items))
    return {
        "user_counts": block.rows("user", block.ratings.lengths().astype(np.int32)),
        "item_counts": item_counts.astype(np.int32),
    }


def local_dataset(
    pairs: Pairs,
    shape: tuple[int, int],
    follows: Csr | None = None,
    blocks: int = 1,
    scale: tuple[float, float] | None = None,
) -> Dataset:
    """Distinct pairs as a data set on the in-process back end."""
    ratings = sparse.from_entries(pairs.users, pairs.items, pairs.ratings.astype(np.float32), shape)
    bounds = balanced_bounds(ratings.lengths() + ROW_WORK, blocks)
    ranges = (range_of(bounds, number) for number in range(blocks))
    local = LocalBlocks(Block(users, range(shape[1]), sparse.slice_rows(ratings, users)) for users in ranges)
    levels = np.unique(ratings.values).tolist()
    low, high = scale or (levels[0], levels[-1])
    mean = float(ratings.values.mean(dtype=np.float64))
    return Dataset(
        local,
        bounds,
        scale=Scale(low, high, mean, tuple(levels) if len(levels) <= MOST_LEVELS else ()),
        follows=sparse.empty(shape[0]) if follows is None else follows,
        **local.sum(count_ratings),  # type: ignore[arg-type]
    )
