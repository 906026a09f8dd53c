"""A whole fit on either back end, with early stopping if the algorithm's settings ask for it."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from socialrec_spark.core.algorithm import Algorithm, Iterative
from socialrec_spark.core.backend import Blocks
from socialrec_spark.core.block import Block
from socialrec_spark.core.dataset import Dataset, Pairs
from socialrec_spark.core.loop import History, Run, best_round
from socialrec_spark.core.scorer import Scorer
from socialrec_spark.core.statistics import State, Statistics
from socialrec_spark.core.threads import one_blas_thread
from socialrec_spark.errors import InputError


class Fit(NamedTuple):
    state: State
    history: History
    stop_reason: str


@one_blas_thread()
def train(algorithm: Algorithm, data: Dataset, run: Run | None = None) -> Fit:
    run = run or Run()
    reason = "ran every round"
    try:
        if isinstance(algorithm, Iterative) and run.updating:
            algorithm = replace(algorithm, max_iter=algorithm.update_iter)
        elif isinstance(algorithm, Iterative) and algorithm.validation_fraction > 0:
            best = _best_number_of_rounds(algorithm, data, run)
            reason = f"validation RMSE was lowest after round {best} of at most {algorithm.max_iter}"
            algorithm = replace(algorithm, max_iter=best)
        return Fit(algorithm.fit(data, run), run.history, reason)
    finally:
        data.release_working_blocks()


def _best_number_of_rounds(algorithm: Iterative, data: Dataset, run: Run) -> int:
    rest, held_out = data.split(algorithm.validation_fraction, algorithm.seed, "early stopping")
    if not 0 < rest.ratings < data.ratings:
        raise InputError(f"{data.ratings} ratings are too few to hold out validationFraction of them")
    # A warm start would have seen the held-out ratings.
    trial = replace(run, warm_start=None, validate=partial(rmse, rest, held_out), prefix="validation ")
    trial.patience = algorithm.patience
    algorithm.fit(rest, trial)
    return best_round(trial.history) or algorithm.max_iter


def rmse(data: Dataset, held_out: Blocks[Pairs], scorer: Scorer) -> float:
    def squared_errors(both: tuple[Block | None, Pairs], scorer: Scorer) -> Statistics:
        block, pairs = both
        errors = scorer.scale.restore(scorer.predict(block, pairs.users, pairs.items)) - pairs.ratings
        return {"total": float(np.square(errors, dtype=np.float64).sum()), "count": len(errors)}

    if scorer.predicts_from_friends:
        sums = data.with_friends.zip(held_out).sum(squared_errors, scorer)
    else:
        sums = held_out.sum(lambda pairs, scorer: squared_errors((None, pairs), scorer), scorer)
    return float(np.sqrt(sums["total"] / sums["count"]))
