"""Ways to divide indexed ratings into a training and a test part, on either back end.

Draws are keyed by the ids' text, so a split does not change with the rows' order, the blocks or the graph.
Repeated pairs are merged before this, and so cannot land on both sides.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from socialrec_spark.core.backend import Blocks
from socialrec_spark.core.block import Block
from socialrec_spark.core.dataset import Dataset, Pairs, count_ratings
from socialrec_spark.core.statistics import Statistics
from socialrec_spark.errors import InputError
from socialrec_spark.kernels import draws, sparse
from socialrec_spark.kernels.jit import Array
from socialrec_spark.kernels.sparse import Csr


class IdHashes(NamedTuple):
    """A hash of the text of each user's and each item's id."""

    users: Array
    items: Array


class Split(ABC):
    @property
    @abstractmethod
    def label(self) -> str: ...

    @abstractmethod
    def is_test(self, block: Block, hashes: IdHashes) -> Array:
        """A mask of the block's ratings."""


@dataclass(frozen=True)
class Fold(Split):
    number: int  # from 0
    folds: int
    seed: int = 0

    @property
    def label(self) -> str:
        return f"fold {self.number + 1} of {self.folds}"

    def is_test(self, block: Block, hashes: IdHashes) -> Array:
        drawn = _draw(draws.stream(self.seed, "folds"), block, hashes)
        return np.floor(drawn * self.folds) == self.number


@dataclass(frozen=True)
class ColdUsers(Fold):
    """A fold of users, who lose all their ratings and keep their edges."""

    @property
    def label(self) -> str:
        return f"cold users, {super().label}"

    def is_test(self, block: Block, hashes: IdHashes) -> Array:
        users = hashes.users[block.span("user")]
        drawn = draws.uniform_for_pairs(draws.stream(self.seed, "cold users"), users, np.zeros_like(users))
        return np.repeat(np.floor(drawn * self.folds) == self.number, block.ratings.lengths())


@dataclass(frozen=True)
class Ratio(Split):
    train_ratio: float
    repeat: int = 0
    seed: int = 0

    @property
    def label(self) -> str:
        return f"{self.train_ratio * 100:g}% for training, repeat {self.repeat + 1}"

    def is_test(self, block: Block, hashes: IdHashes) -> Array:
        return _draw(draws.stream(self.seed, "ratio", self.repeat), block, hashes) >= self.train_ratio


@dataclass(frozen=True)
class ByTime(Split):
    """Needs blocks from `times.dated`."""

    train_ratio: float

    @property
    def label(self) -> str:
        return f"the earliest {self.train_ratio * 100:g}% for training"

    def is_test(self, block: Block, hashes: IdHashes) -> Array:
        return block.extra >= np.float32(self.train_ratio)


def make_splits(
    kind: str = "kfold", *, folds: int = 5, train_ratio: float = 0.8, repeats: int = 5, seed: int = 0
) -> list[Split]:
    """kfold and cold-users read `folds`, ratio reads `train_ratio` and `repeats`, and time `train_ratio`."""
    if folds < 2:
        raise InputError(f"folds must be at least 2, not {folds}")
    if repeats < 1:
        raise InputError(f"repeats must be at least 1, not {repeats}")
    if not 0 < train_ratio < 1:
        raise InputError(f"the train ratio must be above 0 and below 1, not {train_ratio}")
    kinds: dict[str, list[Split]] = {
        "kfold": [Fold(number, folds, seed) for number in range(folds)],
        "ratio": [Ratio(train_ratio, repeat, seed) for repeat in range(repeats)],
        "time": [ByTime(train_ratio)],
        "cold-users": [ColdUsers(number, folds, seed) for number in range(folds)],
    }
    if kind not in kinds:
        raise InputError(f"the split must be one of {', '.join(kinds)}, not {kind!r}")
    return kinds[kind]


def _draw(key: np.uint64, block: Block, hashes: IdHashes) -> Array:
    users = np.repeat(hashes.users[block.span("user")], block.ratings.lengths())
    return draws.uniform_for_pairs(key, users, hashes.items[block.ratings.indices])


class Parts(NamedTuple):
    training: Dataset
    test: Blocks[tuple[Pairs, Array]]  # cut like the training blocks, with the hash of each pair's user
    unseen_items: int


class _Division(NamedTuple):
    split: Split
    hashes: IdHashes
    users: Array  # each one's number in the training part; negative, and distinct, for those that it lacks
    items: Array


def divide(data: Dataset, split: Split, hashes: IdHashes) -> Parts:
    """The training part is numbered as if it had been read alone: it knows no item that only the test has.

    Its users are those with a training rating or an edge. The caller releases both parts' blocks.
    """
    sums = data.blocks.sum(_count_training, (split, hashes))
    ratings = int(sums["item_counts"].sum())
    if not 0 < ratings < data.ratings:
        raise InputError(
            f"{split.label}: {ratings:,} of {data.ratings:,} ratings are for training, "
            "which leaves one side empty; give more data or split it another way"
        )
    has_item = sums["item_counts"] > 0
    has_user = (sums["user_counts"] > 0) | (data.follows.lengths() > 0)
    has_user[data.follows.indices] = True
    division = _Division(split, hashes, _renumbered(has_user), _renumbered(has_item))
    training = replace(
        data,
        blocks=data.blocks.map(_training_block, division).cache(),
        bounds=sparse.offsets(has_user)[data.bounds],
        user_counts=sums["user_counts"][has_user],
        item_counts=sums["item_counts"][has_item],
        scale=replace(data.scale, mean=float(sums["total"]) / ratings),
        follows=_narrowed(data.follows, has_user, division.users),
        embeddings=None if data.embeddings is None else data.embeddings[has_user],
    )
    return Parts(training, data.blocks.map(_test_pairs, division), int((~has_item).sum()))


def _renumbered(is_kept: Array) -> Array:
    return np.where(is_kept, np.cumsum(is_kept) - 1, -np.cumsum(~is_kept)).astype(np.int32)


def _narrowed(matrix: Csr, kept_rows: Array, columns: Array) -> Csr:
    """Without the other rows, which are empty, and with the columns' new numbers."""
    return Csr(sparse.offsets(matrix.lengths()[kept_rows]), columns[matrix.indices], matrix.values)


def _count_training(block: Block, how: tuple[Split, IdHashes]) -> Statistics:
    split, hashes = how
    kept = sparse.keep_entries(block.ratings, ~split.is_test(block, hashes))
    return count_ratings(replace(block, ratings=kept)) | {"total": kept.values.sum(dtype=np.float64)}


def _training_block(block: Block, division: _Division) -> Block:
    kept = sparse.keep_entries(block.ratings, ~division.split.is_test(block, division.hashes))
    has_user = division.users >= 0
    users = range(int(has_user[: block.users.start].sum()), int(has_user[: block.users.stop].sum()))
    items = range(int((division.items >= 0).sum()))
    return Block(users, items, _narrowed(kept, has_user[block.span("user")], division.items))


def _test_pairs(block: Block, division: _Division) -> tuple[Pairs, Array]:
    test = sparse.keep_entries(block.ratings, division.split.is_test(block, division.hashes))
    users = test.row_of_entries() + block.users.start
    pairs = Pairs(division.users[users], division.items[test.indices], test.values)
    return pairs, division.hashes.users[users]
