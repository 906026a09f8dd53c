"""ERP: the mean of an item's ratings, each weighted by its rater's similarity to the user.

Similarity is (1 + cos)/2 of two embeddings, which is x_u·x_v for x = [f/|f|, 1]/√2. So an item needs only
Σ r x_v and Σ x_v over its raters, and a prediction is the ratio of two dot products.
"""

from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from socialrec_spark.algorithms.bias import Bias
from socialrec_spark.algorithms.embedded import embeddings_of
from socialrec_spark.core.algorithm import Algorithm
from socialrec_spark.core.block import Block
from socialrec_spark.core.dataset import Dataset
from socialrec_spark.core.loop import Run
from socialrec_spark.core.scale import Scale
from socialrec_spark.core.scorer import Scorer, with_unknown
from socialrec_spark.core.statistics import State, Statistics
from socialrec_spark.kernels.jit import Array
from socialrec_spark.kernels.lanes import as_table, zero_table
from socialrec_spark.kernels.row_sums import add_pairs, dots

LEAST_WEIGHT = 1e-3  # below this total similarity, the ratio is rounding error


def similarity_features(embeddings: Array) -> Array:
    norms = np.linalg.norm(embeddings, axis=1, keepdims=True)
    directions = embeddings / np.where(norms > 0, norms, 1)
    return np.column_stack([directions, np.ones_like(norms)]) * np.float32(0.5**0.5)


def rater_sums(block: Block, shared: tuple[Array, Scale]) -> Statistics:
    """[Σ r x_v, Σ x_v] for each item."""
    features, scale = shared[0][block.span("user")], shared[1]
    width = features.shape[1]
    ratings = block.ratings._replace(values=scale.centre(block.ratings.values))
    sums = zero_table(len(block.items), 2 * width)
    add_pairs(ratings, as_table(features, features), np.zeros(len(features), np.float32), width, sums, False)
    return {"item_rater_sums": block.rows("item", np.ascontiguousarray(sums[:, : 2 * width]))}


@dataclass(frozen=True, kw_only=True)
class ERP(Algorithm):
    graph_use: ClassVar[Literal["none", "optional", "required"]] = "optional"
    uses_embeddings: ClassVar[bool] = True

    def fit(self, data: Dataset, run: Run) -> State:
        features = similarity_features(embeddings_of(data))
        return Bias().fit(data, run) | data.training_blocks.sum(rater_sums, (features, data.scale))

    def scorer(self, state: State, data: Dataset) -> Scorer:
        embeddings = embeddings_of(data)
        # A user with no embedding resembles nobody, and so gets the fallback.
        users = similarity_features(embeddings) * embeddings.any(axis=1, keepdims=True)
        return ERPScorer(users, state["item_rater_sums"], Bias().scorer(state, data))


class ERPScorer(Scorer):
    def __init__(self, users: Array, rater_sums: Array, fallback: Scorer) -> None:
        self.scale, self.items, self.fallback = fallback.scale, fallback.items, fallback
        self.users = as_table(with_unknown(users))
        self.totals, self.weights = (as_table(with_unknown(half)) for half in np.hsplit(rater_sums, 2))

    def predict(self, block: Block | None, users: Array, items: Array) -> Array:
        totals, weights = (dots(self.users, users, table, items) for table in (self.totals, self.weights))
        return np.divide(
            totals, weights, out=self.fallback.predict(block, users, items), where=weights > LEAST_WEIGHT
        )

    def scores(self, block: Block, users: Array) -> Array:
        totals, weights = (self.users[users] @ table[:-1].T for table in (self.totals, self.weights))
        return np.divide(
            totals, weights, out=self.fallback.scores(block, users), where=weights > LEAST_WEIGHT
        )
