"""What a fitted model can answer. Users and items are indices, and -1 is an id that training never saw."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from socialrec_spark.core.block import Block, Side
from socialrec_spark.core.scale import Scale
from socialrec_spark.kernels import top_k
from socialrec_spark.kernels.friends import batches
from socialrec_spark.kernels.jit import Array
from socialrec_spark.kernels.lanes import as_table
from socialrec_spark.kernels.row_sums import dots
from socialrec_spark.kernels.sparse import Csr, slice_rows
from socialrec_spark.kernels.top_k import Lists

DENSE_CELLS = 2**22  # scores held at once when every item is scored


class Reasons(NamedTuple):
    """Why each pair scores as it does. Friends and items are indices, the strongest first, padded with -1."""

    shares: Array  # (pairs, len(Scorer.signals)); a row adds up to 1
    friends: Array  # (pairs, R) users whom the user follows, and who liked the item
    items: Array  # (pairs, R) items of the user's own


class Scorer(ABC):
    """`block` is the block that owns the users. `predict` gets None instead unless `predicts_from_friends`."""

    items: int
    scale: Scale
    predicts_from_friends = False  # `predict` reads `block.friends_ratings`
    ranks_from_friends = False  # so do `scores` and `best`
    ranks_by_rating = True  # scores are centred ratings
    predicts_ratings = True  # without, there is only a ranking
    levels: tuple[
        float, ...
    ] = ()  # with some, `describe` adds "predictionStd" and "probabilities" (pairs, levels)
    signals: tuple[str, ...] = ()  # with some, the scorer can `explain`

    @abstractmethod
    def predict(self, block: Block | None, users: Array, items: Array) -> Array:
        """Centred ratings: see `Scale.centre`."""

    @abstractmethod
    def scores(self, block: Block, users: Array) -> Array:
        """(users, items) float32 ranking scores, in a new array."""

    def describe(self, block: Block | None, users: Array, items: Array) -> dict[str, Array]:
        """The columns that `transform` adds, on the data's own scale."""
        return {"prediction": self.scale.restore(self.predict(block, users, items))}

    def explain(self, block: Block, users: Array, lists: Lists) -> Reasons:
        """Reasons for the filled places of `lists`, row by row."""
        raise NotImplementedError

    def best(self, block: Block, users: Array, k: int, hidden: Csr, allowed: Array) -> Lists:
        """Each user's k best `allowed` items (a mask) that are not in the user's row of `hidden`.

        This scores every item. Subclasses search more cleverly and are tested against it.
        """
        lists = top_k.empty_lists(len(users), k)
        for part in batches(np.full(len(users), self.items), DENSE_CELLS):
            scores = self.scores(block, users[part])
            hide(scores, slice_rows(hidden, range(part.start, part.stop)))
            scores[:, ~allowed] = -np.inf
            top_k.offer_rows(scores, Lists(lists.items[part], lists.scores[part]))
        return lists


def hide(scores: Array, hidden: Csr) -> None:
    scores[hidden.row_of_entries(), hidden.indices] = -np.inf


def with_unknown(rows: Array, unknown: Array | float = 0.0) -> Array:
    """The rows and one more, for the id -1."""
    return np.concatenate([rows, np.broadcast_to(unknown, (1, *rows.shape[1:]))], dtype=np.float32)


@dataclass(frozen=True)
class Factors:
    """p_u·q_i + b_u + b_i. Each row is [factors, bias], and the last row stands for unknown ids."""

    users: Array
    items: Array

    @cached_property
    def tables(self) -> tuple[Array, Array]:
        return dot_tables(self.users, self.items)

    @cached_property
    def typical_norm(self) -> float:
        return float(np.linalg.norm(self.users[:, :-1], axis=1).mean())

    def at(self, users: Array, items: Array) -> Array:
        return dots(self.tables[0], users, self.tables[1], items)

    def rows(self, users: Array) -> Array:
        width = self.users.shape[1] + 1
        return self.tables[0][users, :width] @ self.tables[1][:-1, :width].T

    def catalogue(self, allowed: Array, spread: Array | None = None) -> top_k.Catalogue:
        spread = np.zeros(len(self.items)) if spread is None else spread
        return top_k.catalogue(
            np.flatnonzero(allowed), self.items[:, :-1], self.items[:, -1], spread, self.typical_norm
        )

    def search(
        self, shelf: top_k.Catalogue, users: Array, k: int, hidden: Csr, spread: Array | None = None
    ) -> Lists:
        lists = top_k.empty_lists(len(users), k)
        spread = np.ones(len(users), np.float32) if spread is None else spread
        factors = np.ascontiguousarray(self.users[users, :-1])
        top_k.search(shelf, factors, self.users[users, -1], spread, hidden, len(self.items), lists)
        return lists


def dot_tables(users: Array, items: Array) -> tuple[Array, Array]:
    """Rows of [factors, bias] as tables whose dot product is p_u·q_i + b_u + b_i."""
    return dot_table("user", users), dot_table("item", items)


def dot_table(side: Side, rows: Array) -> Array:
    ones = np.ones(len(rows), np.float32)
    return as_table(rows, ones) if side == "user" else as_table(rows[:, :-1], ones, rows[:, -1])


class FactorScorer(Scorer):
    """Any model whose predictions are `Factors`. It ranks by them too, unless given other ones."""

    def __init__(self, scale: Scale, rating: Factors, ranking: Factors | None = None) -> None:
        self.scale, self.rating, self.ranking = scale, rating, ranking or rating
        self.items = len(rating.items) - 1
        self.ranks_by_rating = ranking is None

    def predict(self, block: Block | None, users: Array, items: Array) -> Array:
        return self.rating.at(users, items)

    def scores(self, block: Block, users: Array) -> Array:
        return self.ranking.rows(users)

    def best(self, block: Block, users: Array, k: int, hidden: Csr, allowed: Array) -> Lists:
        return self.ranking.search(self.ranking.catalogue(allowed), users, k, hidden)
