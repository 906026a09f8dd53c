"""The user's mean rating, and the item's. For an id that has no rating, each answers as `Bias` does."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from socialrec_spark.algorithms.bias import Bias
from socialrec_spark.core.algorithm import Algorithm
from socialrec_spark.core.block import Block, Side, opposite
from socialrec_spark.core.dataset import Dataset
from socialrec_spark.core.loop import Run
from socialrec_spark.core.scale import Scale
from socialrec_spark.core.scorer import Factors, FactorScorer, Scorer, with_unknown
from socialrec_spark.core.statistics import State, Statistics
from socialrec_spark.kernels.sparse import row_totals


def rating_totals(block: Block, scale: Scale) -> Statistics:
    centred = scale.centre(block.ratings.values)
    of_items = np.bincount(block.ratings.indices, centred, len(block.items)).astype(np.float64)
    return {"user": block.rows("user", row_totals(block.ratings.indptr, centred)), "item": of_items}


@dataclass(frozen=True, kw_only=True)
class _Mean(Algorithm):
    side: ClassVar[Side]

    def fit(self, data: Dataset, run: Run) -> State:
        totals = data.blocks.sum(rating_totals, data.scale)[self.side]
        means = (totals / np.maximum(data.counts(self.side), 1)).astype(np.float32)
        return Bias().fit(data, run) | {f"{self.side}_mean": means}

    def scorer(self, state: State, data: Dataset) -> Scorer:
        # One factor switches the other side's bias on for the ids that have no mean.
        own = np.column_stack([data.counts(self.side) == 0, state[f"{self.side}_mean"]])
        biases = state[f"{opposite(self.side)}_vectors"]
        rows = {
            self.side: with_unknown(own, np.array([1.0, 0.0])),
            opposite(self.side): with_unknown(np.column_stack([biases, np.zeros_like(biases)])),
        }
        return FactorScorer(data.scale, Factors(rows["user"], rows["item"]))


@dataclass(frozen=True, kw_only=True)
class UserMean(_Mean):
    """Predicts the mean of the user's ratings."""

    side: ClassVar[Side] = "user"


@dataclass(frozen=True, kw_only=True)
class ItemMean(_Mean):
    """Predicts the mean of the item's ratings."""

    side: ClassVar[Side] = "item"
