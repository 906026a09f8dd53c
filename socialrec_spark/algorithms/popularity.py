"""Rank items by how many users rated them, and predict the mean rating for every pair."""

from dataclasses import dataclass

import numpy as np

from socialrec_spark.core.algorithm import Algorithm
from socialrec_spark.core.dataset import Dataset
from socialrec_spark.core.loop import Run
from socialrec_spark.core.scorer import Factors, FactorScorer, Scorer, with_unknown
from socialrec_spark.core.statistics import State


@dataclass(frozen=True, kw_only=True)
class Popularity(Algorithm):
    def fit(self, data: Dataset, run: Run) -> State:
        return {"item_popularity": data.item_counts.astype(np.float32)}

    def scorer(self, state: State, data: Dataset) -> Scorer:
        users = np.zeros((data.users + 1, 1), np.float32)
        counts = with_unknown(state["item_popularity"][:, None])
        return FactorScorer(data.scale, Factors(users, np.zeros_like(counts)), ranking=Factors(users, counts))
