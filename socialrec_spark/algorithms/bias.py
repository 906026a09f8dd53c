"""μ + b_u + b_i, each bias shrunk toward zero. On sparse ratings it is hard to beat."""

from dataclasses import dataclass

from socialrec_spark.algorithms.alternating import Alternating, starting_vectors
from socialrec_spark.core.algorithm import Round
from socialrec_spark.core.block import Side
from socialrec_spark.core.dataset import Dataset
from socialrec_spark.core.settings import setting
from socialrec_spark.core.statistics import State
from socialrec_spark.kernels.gaussians import RowSums


@dataclass(frozen=True, kw_only=True)
class Bias(Alternating):
    max_iter: int = setting(6, "Rounds of training.", at_least=1)
    user_reg: float = setting(
        6.0, "Shrinkage of a user's bias, in ratings.", above=0, search=(2.0, 4.0, 6.0, 12.0)
    )
    item_reg: float = setting(
        4.0, "Shrinkage of an item's bias, in ratings.", above=0, search=(2.0, 4.0, 6.0, 12.0)
    )

    def start(self, data: Dataset) -> State:
        return starting_vectors(data, 0, self.seed, 0, 0)

    def update(self, now: Round, side: Side, rows: slice, sums: RowSums) -> State:
        shrinkage = self.user_reg if side == "user" else self.item_reg
        return {"vectors": sums.residual_features / (sums.gram + shrinkage)}
