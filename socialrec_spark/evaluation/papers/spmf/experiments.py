"""The fits on one data set."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from socialrec_spark.core.dataset import Dataset
from socialrec_spark.core.statistics import State
from socialrec_spark.evaluation.analysis.result import DEFAULT_PAIRS, Analysis
from socialrec_spark.evaluation.papers.study import Fits, Plan, papers_params
from socialrec_spark.evaluation.trials import Trials, make_splits

FOLDS = 5
OURS, PAPERS, NOS = "SPMF-MNAR", "SPMF-MNAR, paper's settings", "SPMF-MNAR-nos"
RIVALS = {
    "Useravg": "user-mean",
    "PMF": "pmf",
    "SoRec": "sorec",
    "RSTE": "rste",
    "SocialMF": "socialmf",
    "TrustMF": "trustmf",
    "TrustSVD": "trustsvd",
    "GPMF": "gpmf",
    NOS: "spmf-nos",
}
C_VALUES = (0.0, 0.1, 0.3, 0.5, 0.7, 1.0, 1.5)
QUICK_C_VALUES = (0.0, 0.3, 0.5, 1.0)


@dataclass(frozen=True)
class Study:
    name: str
    analysis: Analysis
    errors: Fits
    ranking: Fits
    sweep: Fits  # labelled by c

    def learnt(self, label: str) -> list[dict[str, Any]]:
        """What `learnt_in_fit` gave for each fold."""
        return [result.extract for result in self.errors.of(label) if result.extract]

    def eta(self, label: str) -> np.ndarray:
        """The Beta parameters of η0 and η1, (2, 2), as means over the folds."""
        return np.mean([fold["eta"] for fold in self.learnt(label)] or [np.full((2, 2), np.nan)], axis=0)


def measure(name: str, trials: Trials, plan: Plan) -> Study:
    analysis = Analysis.of(trials.indexed, trials.cleaned, DEFAULT_PAIRS, plan.seed)
    folds = make_splits("kfold", folds=FOLDS, seed=plan.seed)[: plan.repeats]
    methods = [
        *(plan.candidate(label, algorithm) for label, algorithm in RIVALS.items()),
        plan.candidate(OURS, "spmf", learnt_in_fit),
        plan.candidate(PAPERS, "spmf", learnt_in_fit, **papers_params("spmf")),
        plan.candidate("Bias", "bias"),
    ]
    # Ranking every item for every user costs several fits, so only the first fold does it.
    ranked = replace(trials, k=10, full_list=True).run(
        [*methods, plan.candidate("Popularity", "popularity")], folds[:1], f"{name}, ranking"
    )
    errors = [result for result in ranked if result.label != "Popularity"]
    errors += trials.run(methods, folds[1:], f"{name}, other folds") if folds[1:] else []
    values = QUICK_C_VALUES if plan.quick else C_VALUES
    sweep = trials.run(
        [plan.candidate(str(c), "spmf", learnt_in_fit, c=c) for c in values], folds, f"{name}, c"
    )
    return Study(name, analysis, Fits(errors), Fits(ranked), Fits(sweep))


def learnt_in_fit(state: State, data: Dataset) -> dict[str, Any]:
    """η for Table III, and the threshold d against the user's number of ratings for Figure 6."""
    users = pd.DataFrame({"ratings": data.user_counts, "d": state["user_threshold"].astype(float)})
    users = users[users.ratings > 0].assign(d=lambda rows: rows.d * data.scale.step + data.scale.mean)
    groups = users.groupby(np.floor(2 * np.log2(users.ratings))).agg(
        ratings=("ratings", "mean"),
        users=("d", "size"),
        d=("d", "mean"),
        p10=("d", lambda d: d.quantile(0.1)),
        p90=("d", lambda d: d.quantile(0.9)),
    )
    slope = users.ratings.cov(users.d) / (users.ratings.var() or np.nan)
    return {
        "eta": state["eta_counts"][:, ::-1],
        "slope": slope,
        "intercept": users.d.mean() - slope * users.ratings.mean(),
        "correlation": slope * users.ratings.std() / (users.d.std() or np.nan),
        "groups": groups.to_dict("records"),
    }
