"""The one training loop: progress, finite checks, validation, warm starts and checkpoints."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

from socialrec_spark.core.scorer import Scorer
from socialrec_spark.core.statistics import State
from socialrec_spark.errors import DivergedError

History = list[dict[str, Any]]
Progress = Callable[[str, int, int], None]  # stage, rounds done, rounds in all


class Snapshot(NamedTuple):
    state: State
    history: History  # one record for each round done


class Checkpoints(Protocol):
    def load(self, stage: str) -> Snapshot | None: ...

    def offer(self, stage: str, snapshot: Snapshot, is_last: bool) -> None:
        """Keep the snapshot, if one is due."""


@dataclass
class Run:
    progress: Progress | None = None
    checkpoints: Checkpoints | None = None
    warm_start: Callable[[State], State] | None = (
        None  # overwrites a fresh state with what an earlier fit learnt
    )
    updating: bool = (
        False  # the earlier fit saw nearly this data: keep what it learnt about the data as a whole
    )
    validate: Callable[[Scorer], float] | None = None
    patience: int = 3
    prefix: str = ""
    history: History = field(default_factory=list)

    def rounds(
        self,
        stage: str,
        state: State,
        count: int,
        advance: Callable[[State, int], State],
        scorer: Callable[[State], Scorer] | None = None,
    ) -> State:
        """Call `advance` with round numbers 1 to `count`. A stage that gives `scorer` can stop early."""
        stage = self.prefix + stage
        resumed = self.checkpoints.load(stage) if self.checkpoints else None
        state, history = resumed or Snapshot(self.warm_start(state) if self.warm_start else state, [])
        self._report(stage, len(history), count)
        while len(history) < count and not self._has_stalled(history):
            started, number = time.perf_counter(), len(history) + 1
            state = advance(state, number)
            _check_finite(state, stage, number)
            record = {"stage": stage, "round": number} | _reports(state)
            if self.validate and scorer:
                record["validation_rmse"] = self.validate(scorer(state))
            history.append(record | {"seconds": time.perf_counter() - started})
            if self.checkpoints:
                self.checkpoints.offer(stage, Snapshot(state, history), number == count)
            self._report(stage, number, count)
        self.history += history
        return state

    def _report(self, stage: str, done: int, count: int) -> None:
        if self.progress:
            self.progress(stage, done, count)

    def _has_stalled(self, history: History) -> bool:
        best = best_round(history)
        return best is not None and len(history) - best >= self.patience


def best_round(history: History) -> int | None:
    scored = [record for record in history if "validation_rmse" in record]
    return min(scored, key=lambda record: record["validation_rmse"])["round"] if scored else None


def _reports(state: State) -> dict[str, float]:
    return {name.removeprefix("report_"): float(state[name]) for name in state if name.startswith("report_")}


def _check_finite(state: State, stage: str, number: int) -> None:
    for name, values in state.items():
        # A sum is not finite if any term is not, and it needs no temporary array.
        if values.dtype.kind == "f" and not np.isfinite(np.einsum("i->", values.ravel())):
            raise DivergedError(
                f"{stage} diverged in round {number}: {name} is not finite. "
                "Raise the regularisation, or go back to the default Params."
            )
