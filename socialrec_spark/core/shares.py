"""A pass in which each block is sent only its own rows of the state."""

from collections.abc import Callable
from dataclasses import dataclass

from socialrec_spark.core.algorithm import Round
from socialrec_spark.core.backend import Blocks
from socialrec_spark.core.block import Block
from socialrec_spark.core.dataset import Dataset
from socialrec_spark.core.statistics import State, Statistics
from socialrec_spark.kernels.jit import Array


@dataclass(frozen=True)
class Window:
    """Some rows of an array, sliced by their numbers in the whole."""

    start: int
    values: Array

    def __getitem__(self, rows: slice) -> Array:
        if not self.start <= rows.start <= rows.stop <= self.start + len(self.values):
            raise IndexError(f"rows {rows.start} to {rows.stop} were not sent to this block")
        return self.values[rows.start - self.start : rows.stop - self.start]


def sum_on_own_rows(
    data: Dataset, blocks: Blocks[Block], step: Callable[[Block, Round], Statistics], now: Round
) -> State:
    """`step` finds the arrays of the side that is cut as `Window`s, and with users, those of their edges."""
    bounds = (
        {"user": data.bounds, "edge": data.graph.indptr[data.bounds]}
        if data.cut == "user"
        else {"item": data.item_bounds}
    )
    cuts = {name: bounds[kind] for name in now.state if (kind := name.partition("_")[0]) in bounds}

    def share(numbers: range) -> dict[str, Window]:
        spans = {name: slice(int(cut[numbers.start]), int(cut[numbers.stop])) for name, cut in cuts.items()}
        return {name: Window(rows.start, now.state[name][rows]) for name, rows in spans.items()}

    def step_on_share(block: Block, given: tuple[Round, State]) -> Statistics:
        common, own = given
        return step(block, common._replace(state=common.state | own))

    common = now._replace(state={name: values for name, values in now.state.items() if name not in cuts})
    return blocks.sum_in_shares(step_on_share, common, share)
