"""The stages of a fit.

1. Hold out some ratings. On the others, find the dimensions of the histories, then fit the factors.
2. Train the calibrating layer on the held-out ratings, which its features have never seen.
3. Bring the rows up to date with all the ratings. An update runs this stage alone.
"""

from dataclasses import dataclass, replace
from typing import ClassVar, Literal

import numpy as np

from socialrec_spark.algorithms.plus.ratings import factors, held_out, network, survey
from socialrec_spark.algorithms.plus.ratings.levels import Levels
from socialrec_spark.algorithms.plus.ratings.scorer import Features, RatingScorer
from socialrec_spark.core.algorithm import Iterative
from socialrec_spark.core.block import SIDES
from socialrec_spark.core.dataset import Dataset, Pairs
from socialrec_spark.core.loop import Run
from socialrec_spark.core.scorer import FactorScorer
from socialrec_spark.core.settings import setting
from socialrec_spark.core.statistics import State

BASIS_ROUNDS = 3


@dataclass(frozen=True, kw_only=True)
class RatingModel(Iterative):
    graph_use: ClassVar[Literal["none", "optional", "required"]] = "optional"
    scoring_settings: ClassVar[tuple[str, ...]] = ("point_estimate", "assume_consumed")

    rank: int = setting(
        10, "Factors of each user and item that explain ratings.", at_least=0, search=(5, 10, 20)
    )
    max_iter: int = setting(8, "Rounds of training.", at_least=1)
    history_rank: int = setting(
        32, "Dimensions that describe which items a user rated, and who rated an item.", at_least=0
    )
    point_estimate: str = setting(
        "mean",
        "The prediction: the mean has the least RMSE, the median the least MAE.",
        choices=("mean", "median"),
    )
    assume_consumed: bool = setting(
        True, "Predict the rating of an item that the user picks. False: of one that they did not pick."
    )

    def fit(self, data: Dataset, run: Run) -> State:
        # Each stage hands its state to the next, and an earlier model has seen the held-out ratings.
        cold = replace(run, warm_start=None)
        state = self._start(data)
        if run.updating and run.warm_start:
            earlier = run.warm_start(state)
            if np.array_equal(earlier["layer_levels"], Levels(data.scale).values):
                return self._refresh(data, cold, earlier, self.max_iter, learns_priors=False)
        rest, examples = held_out.hold_out(data, self.seed)
        state = self._fit_factors(rest, cold, state)
        state = cold.rounds(
            "rating probabilities", state, 1, lambda state, _: self._calibrate(rest, examples, state)
        )
        return self._refresh(data, cold, state, 2, learns_priors=True)

    def scorer(self, state: State, data: Dataset) -> RatingScorer:
        return RatingScorer(state, data.scale, self.point_estimate == "median", self.assume_consumed)

    def _start(self, data: Dataset) -> State:
        levels = len(Levels(data.scale))
        state = factors.start(data, self.rank, self.history_rank + 2)
        for side in SIDES:
            state[f"{side}_profile"] = np.zeros(
                (len(data.counts(side)), survey.profile_width(side, levels)), np.float32
            )
        state |= network.untrained(Features.COUNT, Features.HISTOGRAMS, levels, self.seed).as_state()
        return state | {
            "item_basis": np.zeros((data.items, self.history_rank), np.float32),
            "layer_levels": np.full(levels, np.finfo(np.float32).max, np.float64),
            "selection": np.zeros(()),
        }

    def _fit_factors(self, data: Dataset, run: Run, state: State) -> State:
        state = state | run.rounds(
            "rating histories",
            {"item_basis": survey.random_basis(data.items, self.history_rank, self.seed)},
            BASIS_ROUNDS,
            lambda state, _: {"item_basis": survey.refine_basis(data, state["item_basis"])},
        )
        traits, profiles = survey.survey(data, state["item_basis"])
        return run.rounds(
            "rating factors",
            factors.seeded(state | profiles, data, traits, self.seed),
            self.max_iter,
            lambda state, _: factors.advance(data, traits, state, True),
            scorer=lambda state: FactorScorer(data.scale, factors.liking(state)),
        )

    def _calibrate(self, data: Dataset, examples: Pairs, state: State) -> State:
        levels, features = Levels(data.scale), Features(state, Levels(data.scale).centred)
        trained = network.train(
            network.Network.from_state(state),
            features.at(examples.users, examples.items),
            levels.centred,
            levels.shares(examples.ratings),
        )
        selection = held_out.selection(features.liking, examples, data.items, self.seed)
        return (
            state | trained.as_state() | {"layer_levels": levels.values, "selection": np.asarray(selection)}
        )

    def _refresh(self, data: Dataset, run: Run, state: State, rounds: int, learns_priors: bool) -> State:
        traits, profiles = survey.survey(data, state["item_basis"])
        return run.rounds(
            "rating factors, all data",
            state | profiles,
            rounds,
            lambda state, _: factors.advance(data, traits, state, learns_priors),
        )
