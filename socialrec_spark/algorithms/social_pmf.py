"""`PMF` plus a term on the graph, and the two ways in which such a term enters the users' solve.

Blocks are always cut by item. They solve the items and sum for the users, so every user's ratings reach the
driver as one small quadratic, and are joined there with the graph.
"""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, Literal

from socialrec_spark.algorithms.alternating import global_pass
from socialrec_spark.algorithms.edge_terms import Links, strengths
from socialrec_spark.algorithms.pmf import PMF, with_bias
from socialrec_spark.core.algorithm import Round
from socialrec_spark.core.dataset import Dataset
from socialrec_spark.core.loop import Run
from socialrec_spark.core.settings import setting
from socialrec_spark.core.statistics import State
from socialrec_spark.kernels.gaussians import RowSums, packed_size
from socialrec_spark.kernels.jit import Array
from socialrec_spark.kernels.quadratics import Linear, conjugate_gradients, times_packed
from socialrec_spark.kernels.sparse import Csr

COUPLED_STEPS = 4  # a round need not solve the users exactly: the next goes on from where it stops

# (the state, the users' sums) -> the users' new arrays, named without their prefix.
UserStep = Callable[[State, RowSums], State]


@dataclass(frozen=True, kw_only=True)
class SocialPMF(PMF):
    graph_use: ClassVar[Literal["none", "optional", "required"]] = "required"

    reg_param: float = setting(
        15.0, "λ: the pull of each row toward its side's mean.", above=0, search=(5.0, 10.0, 15.0, 30.0)
    )

    @abstractmethod
    def user_step(self, data: Dataset) -> UserStep:
        """Called once for a fit, so it may prepare whatever depends on the data alone."""

    def fit(self, data: Dataset, run: Run) -> State:
        advance = partial(self.social_round, data, self.user_step(data))
        return run.rounds(
            "training", self.start(data), self.max_iter, advance, partial(self.scorer, data=data)
        )

    def social_round(self, data: Dataset, user_step: UserStep, state: State, number: int) -> State:
        shared = {name: state[name] for name in ("user_vectors", "mean_item")}
        sums = data.by_item.sum(self.local_step, Round(number, shared, data.scale))
        new = global_pass("item", state, sums, lambda _side, _rows, of_users: user_step(state, of_users))
        return state | new | self.means(data, new)

    def coupled_users(self, coupling: Linear, diagonal: Array, state: State, sums: RowSums) -> State:
        """Move the users toward the minimum with the term Σ p·coupling(p), whose matrix has this diagonal."""

        def hessian(rows: Array) -> Array:
            return times_packed(sums.gram, rows) + self.reg_param * rows + coupling(rows)

        old = state["user_vectors"][:, :-1].copy()
        descent = self.shift(sums, state["mean_user"]) - hessian(old)
        alone = partial(self.solve, sums.gram, diagonal=diagonal[:, None].repeat(self.rank, axis=1))
        return {"vectors": with_bias(old + conjugate_gradients(hessian, descent, alone, COUPLED_STEPS))}


@dataclass(frozen=True, kw_only=True)
class LinkedPMF(SocialPMF):
    """The users' factors p also fit each edge (u, v), as p_u·z_v: see `Links`."""

    social_weight: float = setting(
        3.0, "What an edge weighs beside a rating.", at_least=0, search=(0.3, 1.0, 3.0, 10.0)
    )
    link_reg: float = setting(
        10.0, "The L2 penalty on the edges' own factors.", above=0, search=(1.0, 10.0, 30.0)
    )

    def edge_targets(self, graph: Csr) -> Csr:
        return strengths(graph)

    def user_step(self, data: Dataset) -> UserStep:
        return partial(self.linked_users, self.edge_targets(data.graph))

    def linked_users(self, targets: Csr, state: State, sums: RowSums) -> State:
        """Solve z, and then each user, exactly."""
        tastes = state["user_vectors"][:, :-1].copy()
        tastes[:, 0] = 0  # the first factor carries the user's mean rating, which edges must not bend
        links = Links(targets, self.social_weight)
        edges = links.on_sources(links.best_targets(tastes, self.link_reg))
        gram = sums.gram[:, : packed_size(self.rank)] + edges.gram
        return {"vectors": with_bias(self.solve(gram, self.shift(sums, state["mean_user"]) + edges.shift))}
