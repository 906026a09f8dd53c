"""What an algorithm supplies. Its dataclass fields are its Params."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple

from socialrec_spark.core.backend import Blocks
from socialrec_spark.core.block import Block
from socialrec_spark.core.dataset import Dataset
from socialrec_spark.core.loop import Run
from socialrec_spark.core.scale import Scale
from socialrec_spark.core.scorer import Scorer
from socialrec_spark.core.settings import Settings, setting
from socialrec_spark.core.statistics import State, Statistics


@dataclass(frozen=True, kw_only=True)
class Algorithm(Settings, ABC):
    graph_use: ClassVar[Literal["none", "optional", "required"]] = "none"
    uses_embeddings: ClassVar[bool] = False
    scoring_settings: ClassVar[tuple[str, ...]] = ()  # the fields that may change after the fit

    @property
    def ranks(self) -> dict[str, int]:
        """The settings that give the state's arrays their widths."""
        return {name: value for name, value in vars(self).items() if name.endswith("rank")}

    @property
    def takes_graph(self) -> bool:
        return self.graph_use != "none"

    @property
    def is_implicit(self) -> bool:
        """Whether the values are counts of clicks or plays, and not ratings."""
        return getattr(self, "implicit_prefs", False)

    @abstractmethod
    def fit(self, data: Dataset, run: Run) -> State: ...

    @abstractmethod
    def scorer(self, state: State, data: Dataset) -> Scorer:
        """It is sent to the executors, so it must not keep `data`."""

    def predictor(self, state: State, data: Dataset) -> Scorer:
        """A scorer that will not be asked to rank, and so may be smaller."""
        return self.scorer(state, data)


class Round(NamedTuple):
    """What a local step knows besides its block."""

    number: int  # from 1
    state: State
    scale: Scale


@dataclass(frozen=True, kw_only=True)
class Iterative(Algorithm):
    max_iter: int = setting(15, "Rounds of training.", at_least=1)
    validation_fraction: float = setting(
        0.0,
        "Above 0, hold out this share of the ratings to find the best number of rounds, then fit "
        "on all of them.",
        at_least=0,
        at_most=0.5,
    )
    update_iter: int = setting(2, "Rounds that `update` runs, starting from the fitted model.", at_least=1)
    patience: int = setting(3, "Rounds without a better validation RMSE before stopping.", at_least=1)


@dataclass(frozen=True, kw_only=True)
class RoundAlgorithm(Iterative):
    """The usual round: a pure local step on every block, then a global step on the sum of their statistics."""

    @abstractmethod
    def start(self, data: Dataset) -> State: ...

    @abstractmethod
    def local_step(self, block: Block, now: Round) -> Statistics: ...

    @abstractmethod
    def global_step(self, data: Dataset, now: Round, sums: State) -> State:
        """The arrays that change."""

    def blocks(self, data: Dataset) -> Blocks[Block]:
        return data.training_blocks

    def shared(self, state: State, data: Dataset) -> State:
        """What the local steps read. Less here is less traffic."""
        return state

    def sums(self, data: Dataset, blocks: Blocks[Block], now: Round) -> State:
        return blocks.sum(self.local_step, now)

    def advance(self, data: Dataset, blocks: Blocks[Block], state: State, number: int) -> State:
        sums = self.sums(data, blocks, Round(number, self.shared(state, data), data.scale))
        return state | self.global_step(data, Round(number, state, data.scale), sums)

    def fit(self, data: Dataset, run: Run) -> State:
        blocks = self.blocks(data)
        return run.rounds(
            "training",
            self.start(data),
            self.max_iter,
            lambda state, number: self.advance(data, blocks, state, number),
            scorer=lambda state: self.scorer(state, data),
        )
