"""TrustMF (Yang, Lei, Liu and Liu, 2013): the mean of two models, each `PMF` with edges fitted by a product.

In the truster model a user's factors also explain whom they trust, and in the trustee model who trusts them.
State: each model's arrays, with its role after their names.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from socialrec_spark.algorithms.pmf import factors_with_mean, product_scorer
from socialrec_spark.algorithms.social_pmf import LinkedPMF
from socialrec_spark.core.block import SIDES
from socialrec_spark.core.dataset import Dataset
from socialrec_spark.core.loop import Run
from socialrec_spark.core.scorer import Scorer
from socialrec_spark.core.statistics import State
from socialrec_spark.kernels import sparse

ROLES = ("truster", "trustee")


@dataclass(frozen=True, kw_only=True)
class TrustMF(LinkedPMF):
    def fit(self, data: Dataset, run: Run) -> State:
        truster = self.edge_targets(data.graph)
        targets = {"truster": truster, "trustee": sparse.transpose(truster, data.users)}

        def advance(state: State, number: int) -> State:
            new: State = {}
            for role in ROLES:
                step = partial(self.linked_users, targets[role])
                new |= in_role(self.social_round(data, step, of_role(state, role), number), role)
            return new

        start: State = {}
        for number, role in enumerate(ROLES):
            # On a symmetric graph, only their starts tell the two models apart.
            start |= in_role(replace(self, seed=len(ROLES) * self.seed + number).start(data), role)
        return run.rounds("training", start, self.max_iter, advance, partial(self.scorer, data=data))

    def scorer(self, state: State, data: Dataset) -> Scorer:
        users, items = (
            np.hstack([factors_with_mean(of_role(state, role), side) for role in ROLES]) for side in SIDES
        )
        return product_scorer(data.scale, users / len(ROLES), items)


def in_role(state: State, role: str) -> State:
    return {f"{name}_{role}": values for name, values in state.items()}


def of_role(state: State, role: str) -> State:
    return {name.removesuffix(f"_{role}"): values for name, values in state.items() if name.endswith(role)}
