"""The paper's claims, each as a rule."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from socialrec_spark.evaluation.claims import Claim, Verdict
from socialrec_spark.evaluation.intervals import ERRORS
from socialrec_spark.evaluation.papers.spmf import published
from socialrec_spark.evaluation.papers.spmf.experiments import NOS, OURS, PAPERS, RIVALS, Study
from socialrec_spark.evaluation.papers.study import TOLERANCE, Fits, all_hold, judged


def claims(studies: Mapping[str, Study]) -> list[Claim]:
    seen = next(iter(studies.values())).analysis.observations
    beats_all, extreme_eta = (
        "clearly better than each of the paper's nine other methods",
        "E[η1] > 0.99 and E[η0] < 0.01",
    )
    rules: list[tuple[str, str, Callable[[Study], Verdict]]] = [
        *((claim.text, claim.rule, partial(_observation, number)) for number, claim in enumerate(seen)),
        (
            "SPMF-MNAR reaches the errors of Table II.",
            f"MAE and RMSE at most {TOLERANCE} above the paper's",
            _reaches,
        ),
        ("SPMF-MNAR has the lowest MAE.", beats_all, lambda study: _wins(study.errors, "mae")),
        ("SPMF-MNAR has the lowest RMSE.", beats_all, lambda study: _wins(study.errors, "rmse")),
        ("The graph lowers SPMF-MNAR's errors.", "clearly better than nos in MAE and in RMSE", _graph_helps),
        ("SPMF-MNAR has the highest NDCG of the paper's methods.", beats_all, _ranks_best),
        (
            "The graph raises NDCG by about a fifth.",
            "clearly better than nos, by at least 3/4 of the paper's gain",
            _gain,
        ),
        ("MAE is lowest at c = 0.5.", "clearly better than c = 0, and no other c is clearly better", _best_c),
        ("Users follow their friends: η1 is near 1 and η0 near 0.", extreme_eta, partial(_conformity, OURS)),
        (
            "η1 is near 1 and η0 near 0 with the paper's flat prior too.",
            extreme_eta,
            partial(_conformity, PAPERS),
        ),
        (
            "More active users have a lower threshold d.",
            "the fitted line falls in every fold",
            _threshold_falls,
        ),
    ]
    return [judged(text, rule, studies, judge) for text, rule, judge in rules]


def _observation(number: int, study: Study) -> Verdict:
    claim = study.analysis.observations[number]
    return claim.holds, claim.evidence


def _errors(study: Study, label: str) -> str:
    return " / ".join(f"{study.errors.value(label, metric):.4f}" for metric in ERRORS)


def _reaches(study: Study) -> Verdict:
    theirs = [published.TABLE_2[study.name, OURS, metric] for metric in ERRORS]
    excess = np.max(np.subtract([study.errors.value(OURS, metric) for metric in ERRORS], theirs))
    evidence = f"{_errors(study, OURS)} against the paper's {theirs[0]:.4f} / {theirs[1]:.4f}."
    return None if np.isnan(excess) else bool(excess <= TOLERANCE), evidence


def _wins(fits: Fits, metric: str) -> Verdict:
    wins, rival = [fits.beats(OURS, other, metric) for other in RIVALS], fits.best(RIVALS, metric)
    return all_hold(wins), (
        f"{fits.value(OURS, metric):.4f} clearly beats {wins.count(True)} of {len(wins)}; "
        f"the best other is {rival} with {fits.value(rival, metric):.4f}."
    )


def _graph_helps(study: Study) -> Verdict:
    holds = all_hold(study.errors.beats(OURS, NOS, metric) for metric in ERRORS)
    return holds, f"{_errors(study, OURS)} with it, {_errors(study, NOS)} without."


def _ranks_best(study: Study) -> Verdict:
    holds, evidence = _wins(study.ranking, "fullNdcg")
    return (
        holds,
        f"{evidence} Popularity, not in the paper, has {study.ranking.value('Popularity', 'fullNdcg'):.4f}.",
    )


def _gain(study: Study) -> Verdict:
    gain = study.ranking.value(OURS, "fullNdcg") / study.ranking.value(NOS, "fullNdcg") - 1
    theirs = published.NDCG_GAIN_OVER_NOS[study.name]
    holds = study.ranking.beats(OURS, NOS, "fullNdcg") and gain >= 0.75 * theirs
    return holds, f"{gain:+.1%}; the paper has {theirs:+.1%}."


def _best_c(study: Study) -> Verdict:
    sweep, theirs = study.sweep, str(published.BEST_C)
    best = sweep.best(sweep.labels, "mae")
    beside = "" if best == theirs else f", against {sweep.value(theirs, 'mae'):.4f} at {theirs}"
    holds = sweep.peaks_at(theirs, "mae")
    return holds, f"lowest at {best}, with {sweep.value(best, 'mae'):.4f}{beside}."


def _conformity(label: str, study: Study) -> Verdict:
    counts = study.eta(label)
    eta0, eta1 = counts[:, 0] / counts.sum(axis=1)
    return None if np.isnan(eta0) else bool(eta1 > 0.99 and eta0 < 0.01), f"η1 {eta1:.4f}, η0 {eta0:.4f}."


def _threshold_falls(study: Study) -> Verdict:
    folds = study.learnt(OURS)
    correlation = np.mean([fold["correlation"] for fold in folds] or np.nan)
    holds = all_hold(None if np.isnan(fold["slope"]) else fold["slope"] < 0 for fold in folds)
    return holds, f"correlation {correlation:+.2f}."
