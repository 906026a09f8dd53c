"""Both halves as one scorer."""

from socialrec_spark.algorithms.plus.ranking.scorer import RankingScorer
from socialrec_spark.algorithms.plus.ranking.signals import Signals
from socialrec_spark.core.block import Block
from socialrec_spark.core.scorer import Scorer
from socialrec_spark.kernels.jit import Array


class PlusScorer(RankingScorer):
    """It ranks by the blend, and leaves predictions to the rating half."""

    predicts_ratings = True

    def __init__(self, tables: Signals, ratings: Scorer) -> None:
        super().__init__(tables)
        self.ratings, self.levels = ratings, ratings.levels
        self.predicts_from_friends = ratings.predicts_from_friends

    def predict(self, block: Block | None, users: Array, items: Array) -> Array:
        return self.ratings.predict(block, users, items)

    def describe(self, block: Block | None, users: Array, items: Array) -> dict[str, Array]:
        return self.ratings.describe(block, users, items)
