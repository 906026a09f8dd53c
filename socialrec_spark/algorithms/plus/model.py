"""SPMFPlus: the rating half says how a user would rate an item, and the ranking half which they will pick."""

from dataclasses import dataclass, replace

import numpy as np

from socialrec_spark.algorithms.plus.ranking.examples import item_liking
from socialrec_spark.algorithms.plus.ranking.picks import Feedback
from socialrec_spark.algorithms.plus.ranking.scorer import RankingScorer
from socialrec_spark.algorithms.plus.ranking.signals import Signals
from socialrec_spark.algorithms.plus.ranking.training import RankingFit
from socialrec_spark.algorithms.plus.ratings.model import RatingModel
from socialrec_spark.algorithms.plus.scorer import PlusScorer
from socialrec_spark.core.dataset import Dataset
from socialrec_spark.core.loop import Run
from socialrec_spark.core.scorer import Factors, Scorer
from socialrec_spark.core.settings import setting
from socialrec_spark.core.statistics import State
from socialrec_spark.errors import InputError


@dataclass(frozen=True, kw_only=True)
class SPMFPlus(RatingModel):
    implicit_prefs: bool = setting(
        False,
        "The values are counts of clicks, likes or plays. The model then ranks, and predicts no ratings.",
    )
    taste_rank: int = setting(
        64, "Factors that explain which items a user picks.", at_least=1, search=(32, 64, 128)
    )
    taste_iter: int = setting(4, "Rounds of training for those factors.", at_least=1)
    similar_items: int = setting(48, "Nearest items kept for each item.", at_least=0, search=(24, 48, 96))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.implicit_prefs and self.validation_fraction > 0:
            raise InputError(
                "validationFraction stops by the error of ratings, so it must be 0 with implicitPrefs"
            )

    def fit(self, data: Dataset, run: Run) -> State:
        # An earlier model has seen the ratings that a fresh fit holds out, so a warm start keeps what those taught.
        run = replace(run, updating=run.warm_start is not None)
        state = {} if self.implicit_prefs else super().fit(data, run)
        if run.validate:  # a trial that only counts the rating half's rounds
            return state
        feedback = Feedback(data.scale, self.implicit_prefs)
        ranking = RankingFit(feedback, self.taste_rank, self.taste_iter, self.similar_items, self.seed)
        return state | ranking.fit(data, run)

    def predictor(self, state: State, data: Dataset) -> Scorer:
        return self.scorer(state, data) if self.implicit_prefs else super().scorer(state, data)

    def scorer(self, state: State, data: Dataset) -> Scorer:  # type: ignore[override]
        feedback = Feedback(data.scale, self.implicit_prefs)
        if self.implicit_prefs:
            return RankingScorer(Signals(state, data, feedback, item_liking(data, np.zeros(data.items))))
        ratings = super().scorer(state, data)
        # A user's own bias raises all their items alike, so it is no reason for any of them.
        users = ratings.liking.users.copy()
        users[:, -1] = 0
        return PlusScorer(Signals(state, data, feedback, Factors(users, ratings.liking.items)), ratings)
