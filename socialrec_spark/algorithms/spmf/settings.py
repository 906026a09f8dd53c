"""The settings of SPMF-MNAR. Variances are on a scale of 1-5, whatever the data's own."""

from dataclasses import dataclass

import numpy as np

from socialrec_spark.algorithms.spmf.local import Evidence, Users, exp_digamma, friend_table
from socialrec_spark.core.algorithm import Iterative
from socialrec_spark.core.settings import setting
from socialrec_spark.core.statistics import State
from socialrec_spark.kernels.jit import Array


@dataclass(frozen=True, kw_only=True)
class SPMFSettings(Iterative):
    rank: int = setting(10, "Number of factors, D.", at_least=1, at_most=256)
    c: float = setting(
        0.5, "How strongly liking drives consumption.", at_least=0, at_most=20, search=(0.1, 0.3, 0.5, 0.8)
    )
    preference_variance: float = setting(1.0, "σz²: noise of a preference.", above=0, search=(0.3, 0.5, 1.0))
    rating_variance: float = setting(0.1, "σr²: noise of a rating.", above=0)
    threshold_variance: float = setting(0.2, "σd²: prior variance of a user's threshold.", above=0)
    bias_variance: float = setting(
        1.0, "σa² and σb²: prior variance of a bias.", above=0, search=(0.2, 0.5, 1.0)
    )
    factor_variance: float = setting(
        1.0, "σu² and σv²: prior variance of a factor.", above=0, search=(0.3, 1.0)
    )
    alpha: float = setting(1.0, "α: Dirichlet prior of the influence weights.", at_least=0.05)
    eta_prior: str = setting(
        "rare", "Prior of η0: Beta(1, ratings), or Beta(1, 1).", choices=("rare", "flat")
    )
    step_decay: float = setting(
        0.8, "The step of round t is t to the power of minus this.", at_least=0, at_most=1
    )
    local_iter: int = setting(10, "Most local iterations for a pair.", at_least=1)
    assume_consumed: bool = setting(
        True, "Predict the rating given that the user picks the item, or does not."
    )
    rank_by: str = setting("consumption", "What recommendations go by.", choices=("consumption", "rating"))

    def evidence(self, eta_counts: Array, consumed: bool, rated: bool) -> Evidence:
        table = friend_table(eta_counts)[:, int(consumed)]
        return Evidence(
            sign=1.0 if consumed else -1.0,
            if_hit=float(table[1]),
            if_missed=float(table[0]),
            c=float(self.c),
            preference_precision=1 / self.preference_variance,
            rating_precision=1 / self.rating_variance if rated else 0.0,
            iterations=self.local_iter,
        )


def user_terms(state: State, rows: slice | Array, friends_weight: Array) -> Users:
    return Users(
        own_weight=exp_digamma(state["user_influence"][rows]),
        friends_weight=friends_weight.astype(np.float32),
        threshold=state["user_threshold"][rows],
        threshold_variance=1 / state["user_threshold_precision"][rows],
    )
