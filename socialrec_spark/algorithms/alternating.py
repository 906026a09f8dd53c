"""One pass that updates both sides of a factor model, and the models that need nothing more.

A block holds every pair of the side that it is cut by. So it solves that side's rows itself, and then sums,
from the new rows, what the driver needs to solve the other side. State holds `user_vectors` and
`item_vectors`, whose rows are [factors, bias].
"""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from socialrec_spark.core.algorithm import Round, RoundAlgorithm
from socialrec_spark.core.block import SIDES, Block, Side, opposite
from socialrec_spark.core.dataset import Dataset
from socialrec_spark.core.scorer import Factors, FactorScorer, Scorer, with_unknown
from socialrec_spark.core.statistics import Rows, State, Statistics, add
from socialrec_spark.kernels import draws
from socialrec_spark.kernels.gaussians import RowSums, moment_table, solve_rows
from socialrec_spark.kernels.jit import Array
from socialrec_spark.kernels.row_sums import add_pairs
from socialrec_spark.kernels.sparse import Csr

# (side, its rows in the state's arrays, their sums) -> their new arrays, named without the side's prefix.
# "vectors" is required. The factors' packed "covariance", if there is one, enters the other side's sums.
Update = Callable[[Side, slice, RowSums], State]


class Terms(NamedTuple):
    """What each row of one side adds to the sums of the rows that it is paired with."""

    moments: Array
    biases: Array
    rank: int

    @staticmethod
    def of(vectors: Array, covariance: Array | None = None) -> "Terms":
        factors, biases = vectors[:, :-1], np.ascontiguousarray(vectors[:, -1])
        return Terms(moment_table(factors, covariance), biases, factors.shape[1])

    def add_to(self, sums: RowSums, side: Side, targets: Sequence[Csr]) -> RowSums:
        """`sums` are those of `side`. A pair's residual is its value in `targets` less the bias here."""
        for pairs in targets:
            add_pairs(pairs, self.moments, self.biases, self.rank + 1, sums.table, side == "user")
        return sums


def local_pass(block: Block, targets: Sequence[Csr], state: State, update: Update) -> Statistics:
    own, other = block.cut, opposite(block.cut)
    known = Terms.of(state[f"{other}_vectors"], state.get(f"{other}_covariance"))
    other_sums, solved = RowSums.zeros(len(known.biases), known.rank), list[Statistics]()
    for rows, pairs in block.parts(targets, known.moments.shape[1]):
        sums = known.add_to(RowSums.zeros(rows.stop - rows.start, known.rank), own, pairs)
        new = update(own, rows, sums)
        Terms.of(new["vectors"], new.pop("covariance", None)).add_to(other_sums, other, pairs)
        solved.append({f"{own}_{name}": Rows(rows.start, values) for name, values in new.items()})
    return reduce(add, solved) | {"sums": other_sums.table}


def global_pass(cut: Side, state: State, sums: State, update: Update) -> State:
    """Both sides' new arrays, and how far the vectors moved."""
    other = opposite(cut)
    rows, width = state[f"{other}_vectors"].shape
    solved = update(other, slice(0, rows), RowSums(sums["sums"], width - 1))
    new = {name: rows for name, rows in sums.items() if name.startswith(f"{cut}_")}
    new |= {f"{other}_{name}": rows for name, rows in solved.items()}
    moves = [(new[f"{side}_vectors"] - state[f"{side}_vectors"]).ravel() for side in SIDES]
    squares = sum(float(move @ move) for move in moves)
    return new | {"report_change": np.asarray(np.sqrt(squares / sum(map(len, moves))))}


def starting_vectors(data: Dataset, rank: int, seed: int, low: float, high: float) -> State:
    """Factors uniform in (low, high), and biases of zero."""
    state = {}
    for side in SIDES:
        rows = len(data.counts(side))
        vectors = np.zeros((rows, rank + 1), np.float32)
        vectors[:, :-1] = low + (high - low) * draws.uniform(
            draws.stream(seed, f"{side} factors"), 0, rows, rank
        )
        state[f"{side}_vectors"] = vectors
    return state


def centred_ratings(block: Block, now: Round) -> Csr:
    return block.ratings._replace(values=now.scale.centre(block.ratings.values))


@dataclass(frozen=True, kw_only=True)
class Alternating(RoundAlgorithm):
    """A model that states how rows follow from their sums."""

    @abstractmethod
    def update(self, now: Round, side: Side, rows: slice, sums: RowSums) -> State:
        """See `Update`. It runs in a block for one side, and on the driver for the other."""

    def targets(self, block: Block, now: Round) -> Sequence[Csr]:
        return [centred_ratings(block, now)]

    def local_step(self, block: Block, now: Round) -> Statistics:
        return local_pass(block, self.targets(block, now), now.state, lambda *rows: self.update(now, *rows))

    def global_step(self, data: Dataset, now: Round, sums: State) -> State:
        return global_pass(data.cut, now.state, sums, lambda *rows: self.update(now, *rows))

    def scorer(self, state: State, data: Dataset) -> Scorer:
        vectors = (with_unknown(state[f"{side}_vectors"]) for side in SIDES)
        return FactorScorer(data.scale, Factors(*vectors))


def without_side(state: State, side: Side) -> State:
    """A block that solves its own rows afresh needs none of their old values."""
    return {name: values for name, values in state.items() if not name.startswith(f"{side}_")}


def ridge_rows(sums: RowSums, factor_reg: Array | float, bias_reg: float) -> Array:
    """Rows of [factors, bias], shrunk toward zero. `factor_reg` is one number, (rows, 1) or (rows, D)."""
    penalties = np.full(sums.residual_features.shape, bias_reg, np.float32)
    penalties[:, :-1] = factor_reg
    no_prior = np.zeros((sums.rank + 1, sums.rank + 1))
    return solve_rows(sums.gram, sums.residual_features, no_prior, diagonal=penalties).mean
