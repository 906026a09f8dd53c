"""The stages of the ranking half's fit.

1. Hold out some ratings, and fit the factors and the lists of nearest items to the others.
2. Learn the blend from the held-out ratings, which no signal has seen.
3. Bring the factors and lists up to date with all the ratings. An update runs this stage alone.
"""

from dataclasses import dataclass, replace

import numpy as np

from socialrec_spark.algorithms.plus.ranking import blend, examples, factors, neighbours
from socialrec_spark.algorithms.plus.ranking.factors import Columns
from socialrec_spark.algorithms.plus.ranking.picks import Feedback
from socialrec_spark.core.dataset import Dataset
from socialrec_spark.core.loop import Run
from socialrec_spark.core.statistics import State

AXIS_ROUNDS = 3
FINAL_ROUNDS, UPDATE_ROUNDS = 2, 1


@dataclass(frozen=True)
class RankingFit:
    feedback: Feedback
    rank: int
    rounds: int
    near_items: int
    seed: int

    def fit(self, data: Dataset, run: Run) -> State:
        # Each stage hands its state to the next, and an earlier model has seen the held-out ratings.
        cold = replace(run, warm_start=None)
        if run.updating and run.warm_start:
            earlier = run.warm_start(self._blank(data))
            if earlier["item_pick_factors"].any():
                return self._refresh(data, cold, earlier, UPDATE_ROUNDS)
        rest, held_out = examples.hold_out(data, self.seed)
        state = self._blank(data) | self._first_factors(rest, cold)
        state |= self._neighbours(rest, cold, "similar items", state)

        def learn_blend(_: State, number: int) -> State:
            found = examples.collect(data, rest, held_out, state, self.feedback, self.seed)
            return {"pick_weights": blend.learn(found)}

        state |= cold.rounds("blend", {}, 1, learn_blend)
        rest.blocks.release()
        return self._refresh(data, cold, state, FINAL_ROUNDS)

    def _blank(self, data: Dataset) -> State:
        return neighbours.start(data.items, self.near_items) | {
            "item_pick_factors": np.zeros((data.items, self.rank), np.float32),
            "user_pick_factors": np.zeros((data.users, self.rank), np.float32),
            "pick_shrinkage": np.ones(()),
            "pick_confidence": np.zeros(()),
            "pick_weights": blend.PRIOR.copy(),
            "pick_typical_count": np.asarray(np.median(data.user_counts[data.user_counts > 0])),
        }

    def _first_factors(self, data: Dataset, run: Run) -> State:
        columns = Columns.of(data)
        blocks = factors.target_blocks(data, columns, self.feedback)
        start = factors.random_start(columns, self.rank, self.seed)
        axes = run.rounds(
            "taste axes", start, AXIS_ROUNDS, lambda state, _: factors.refine_axes(blocks, state)
        )
        start = factors.from_axes(axes, data)
        fitted = run.rounds("taste", start, self.rounds, lambda state, _: factors.advance(blocks, state))
        blocks.release()
        return columns.scatter(fitted, data)

    def _neighbours(self, data: Dataset, run: Run, stage: str, state: State) -> State:
        lists = {name: state[name] for name in neighbours.NAMES}
        return run.rounds(stage, lists, 1, lambda lists, _: neighbours.refresh(data, lists, self.seed))

    def _refresh(self, data: Dataset, run: Run, state: State, rounds: int) -> State:
        columns = Columns.of(data)
        blocks = factors.target_blocks(data, columns, self.feedback)
        start = columns.gather(state)
        fitted = run.rounds("taste, all data", start, rounds, lambda state, _: factors.advance(blocks, state))
        blocks.release()
        return (
            state
            | columns.scatter(fitted, data)
            | self._neighbours(data, run, "similar items, all data", state)
        )
