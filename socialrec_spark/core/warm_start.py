"""Carry what an earlier fit learnt into the starting state of a new one, matching rows by id."""

from functools import cached_property

import numpy as np

from socialrec_spark.core.ids import IndexedData
from socialrec_spark.core.statistics import State
from socialrec_spark.kernels.jit import Array
from socialrec_spark.kernels.sparse import locate


class WarmStart:
    def __init__(self, state: State, old: IndexedData, new: IndexedData) -> None:
        self.state, self.old, self.new = state, old, new
        self.old_users, self.old_items = old.users.find(new.users.ids), old.items.find(new.items.ids)

    @cached_property
    def old_edges(self) -> Array:
        graph = self.new.data.graph
        return locate(
            self.old.data.graph, self.old_users[graph.row_of_entries()], self.old_users[graph.indices]
        )

    def __call__(self, fresh: State) -> State:
        return fresh | {name: self._carried(name, fresh[name]) for name in fresh.keys() & self.state.keys()}

    def _carried(self, name: str, fresh: Array) -> Array:
        earlier = self.state[name]
        if name.endswith("_items"):
            earlier = np.append(self.new.items.find(self.old.items.ids), -1)[earlier].astype(earlier.dtype)
        kind = name.partition("_")[0]
        if kind not in ("user", "item", "edge"):
            return earlier.copy() if earlier.shape == fresh.shape else fresh
        if earlier.shape[1:] != fresh.shape[1:] or not len(earlier):
            return fresh
        sources = getattr(self, f"old_{kind}s")
        carried = earlier[sources]
        carried[sources < 0] = fresh[sources < 0]
        return carried
