"""The stages of a fit.

1. Hold out some ratings. On the others, find the basis of the histories, then fit the factors.
2. Train the calibrating layer on the held-out ratings, which its features have never seen.
3. Bring the rows up to date with all the ratings. An update runs this stage alone.
"""

from dataclasses import dataclass, replace
from typing import ClassVar, Literal

import numpy as np

from socialrec_spark.algorithms.plus.ratings import factors, features, held_out, histories, network
from socialrec_spark.algorithms.plus.ratings.levels import Levels
from socialrec_spark.algorithms.plus.ratings.scorer import RatingScorer
from socialrec_spark.algorithms.plus.ratings.survey import PROFILES, survey
from socialrec_spark.core.algorithm import Iterative
from socialrec_spark.core.dataset import Dataset, Pairs
from socialrec_spark.core.loop import Run
from socialrec_spark.core.scorer import FactorScorer
from socialrec_spark.core.settings import setting
from socialrec_spark.core.statistics import State

ROUNDS = 7
BASIS_ROUNDS = 5
FINAL_ROUNDS = 3
LEVEL_TOLERANCE = 0.1  # stars by which the grid of a continuous scale may move in an update


@dataclass(frozen=True, kw_only=True)
class RatingModel(Iterative):
    graph_use: ClassVar[Literal["none", "optional", "required"]] = "optional"
    scoring_settings: ClassVar[tuple[str, ...]] = ("point_estimate", "assume_consumed")

    rank: int = setting(
        10, "Factors of each user and item that explain ratings.", at_least=0, search=(5, 10, 20)
    )
    max_iter: int = setting(ROUNDS, "Rounds of training.", at_least=1)
    history_rank: int = setting(
        32,
        "Dimensions that describe which items a user rated, and who rated an item.",
        at_least=0,
        search=(16, 32, 64),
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
        # No stage may be overwritten by an earlier model, which has seen the held-out ratings.
        cold = replace(run, warm_start=None)
        state, rounds = self._start(data), self.max_iter
        if run.updating and run.warm_start:
            earlier, tolerance = run.warm_start(self._start(data)), LEVEL_TOLERANCE * data.scale.step
            if np.abs(earlier["layer_levels"] - Levels(data.scale).values).max() < tolerance:
                return self._refresh(data, cold, earlier, rounds, learns_priors=False)
            rounds = max(rounds, ROUNDS)  # the layer knows other levels, so this is a whole fit
        rest, examples = held_out.hold_out(data, self.seed)
        state = self._fit_factors(rest, cold, state, rounds)
        rest.blocks.release()
        state = cold.rounds(
            "rating probabilities", state, 1, lambda state, _: self._calibrate(data, examples, state)
        )
        return self._refresh(data, cold, state, FINAL_ROUNDS, learns_priors=True)

    def scorer(self, state: State, data: Dataset) -> RatingScorer:
        return RatingScorer(state, data.scale, self.point_estimate == "median", self.assume_consumed)

    def _start(self, data: Dataset) -> State:
        """Every array of a fitted state, so that a warm start finds them all."""
        levels = len(Levels(data.scale))
        return {
            **factors.start(data, self.rank, self.history_rank),
            **{
                name: np.zeros((len(data.counts(side)), 1 + levels), np.float32)
                for name, side in PROFILES.items()
            },
            **network.untrained(features.COUNT, len(PROFILES), levels, self.seed).as_state(),
            "layer_levels": np.full(levels, data.scale.low - data.scale.step),  # off the scale until trained
            "item_basis": np.zeros((data.items, self.history_rank), np.float32),
            "selection": np.zeros(()),
        }

    def _fit_factors(self, data: Dataset, run: Run, state: State, rounds: int) -> State:
        if self.history_rank:
            state = state | run.rounds(
                "rating histories",
                {"item_basis": histories.random_basis(data.items, self.history_rank, self.seed)},
                BASIS_ROUNDS,
                lambda state, _: {"item_basis": histories.refine_basis(data, state["item_basis"])},
            )
        traits, profiles = survey(data, state["item_basis"], self.rank)
        return run.rounds(
            "rating factors",
            factors.seeded(state | profiles, data, traits, self.seed),
            rounds,
            lambda state, _: factors.advance(data, traits, state, learns_priors=True),
            scorer=lambda state: FactorScorer(data.scale, factors.liking(state)),
        )

    def _calibrate(self, data: Dataset, examples: Pairs, state: State) -> State:
        levels = Levels(data.scale)
        known = features.Features(state, levels.centred)
        inputs, shares = known.at(examples.users, examples.items), levels.shares(examples.ratings)
        trained = network.train(network.Network.from_state(state), inputs, levels.centred, shares)
        selection = held_out.selection(known.liking, examples, data.items, self.seed)
        return (
            state | trained.as_state() | {"layer_levels": levels.values, "selection": np.asarray(selection)}
        )

    def _refresh(self, data: Dataset, run: Run, state: State, rounds: int, learns_priors: bool) -> State:
        traits, profiles = survey(data, state["item_basis"], self.rank)
        return run.rounds(
            "rating factors on all data",
            state | profiles,
            rounds,
            lambda state, _: factors.advance(data, traits, state, learns_priors),
        )
