"""The paper's claims, each as a rule."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from socialrec_spark.evaluation.claims import Claim, Verdict
from socialrec_spark.evaluation.intervals import ERRORS
from socialrec_spark.evaluation.papers.merp import published
from socialrec_spark.evaluation.papers.merp.experiments import BFS, DEEPWALK, DFS, OURS, RATIOS, RIVALS, Study
from socialrec_spark.evaluation.papers.study import TOLERANCE, Fits, all_hold, judged

_CLEARLY = "clearly better than each, in MAE and in RMSE, at every"


def claims(studies: Mapping[str, Study]) -> list[Claim]:
    comparable = {name: study for name, study in studies.items() if name in published.COMPARABLE}
    swept = {name: study for name, study in studies.items() if study.strategies}
    return [
        judged(
            "MERP reaches the errors of Table 1.",
            f"on Epinions, MAE and RMSE at most {TOLERANCE} above the paper's at every ratio",
            comparable,
            _reaches,
        ),
        judged(
            "MERP beats all seven other methods.",
            f"{_CLEARLY} ratio",
            studies,
            lambda study: _wins(study.errors, OURS, RIVALS),
        ),
        judged(
            "MERP beats PMF and ERP, which it combines.",
            f"{_CLEARLY} ratio",
            studies,
            lambda study: _wins(study.errors, OURS, ("PMF", "ERP")),
        ),
        _sparser_is_better(studies),
        judged(
            "More training data helps with every embedding.",
            "MAE and RMSE fall with each larger ratio",
            swept,
            _more_data,
        ),
        judged(
            "node2vec BFS beats DeepWalk and DFS.",
            f"{_CLEARLY} ratio",
            swept,
            lambda study: _wins(study.strategies, BFS, (DEEPWALK, DFS)),
        ),
        judged(
            "50 latent dimensions are best.",
            "RMSE clearly lower than at rank 1, and at no other rank clearly lower",
            swept,
            _best_rank,
        ),
        judged(
            "MERP beats PMF with any number of dimensions.",
            "clearly better in MAE and in RMSE at every rank",
            swept,
            lambda study: _wins(study.dimensions, OURS, ("PMF",)),
        ),
    ]


def _gain_over_pmf(fits: Fits) -> float:
    return 1 - fits.value(OURS, "rmse") / fits.value("PMF", "rmse")


def _reaches(study: Study) -> Verdict:
    excess = [
        fits.value(OURS, metric) - published.TABLE_1[study.name, ratio, OURS, metric]
        for ratio, fits in study.errors.items()
        for metric in ERRORS
    ]
    holds = all_hold(None if np.isnan(each) else each <= TOLERANCE for each in excess)
    return holds, f"ours less the paper's runs from {np.min(excess):+.4f} to {np.max(excess):+.4f}."


def _wins(settings: Mapping[int, Fits], label: str, rivals: Collection[str]) -> Verdict:
    columns = [(fits, metric) for fits in settings.values() for metric in ERRORS]
    wins = [all_hold(fits.beats(label, rival, metric) for rival in rivals) for fits, metric in columns]
    gaps = [
        fits.value(label, metric) - fits.value(fits.best(rivals, metric), metric) for fits, metric in columns
    ]
    return all_hold(wins), (
        f"wins {wins.count(True)} of {len(wins)}; "
        f"its error less the best other's is {np.min(gaps):+.4f} to {np.max(gaps):+.4f}."
    )


def _sparser_is_better(studies: Mapping[str, Study]) -> Claim:
    def density(study: Study) -> float:
        return study.sizes["ratings"] / (study.sizes["raters"] * study.sizes["items"])

    ordered = sorted(studies.values(), key=density, reverse=True)
    gains = [np.mean([_gain_over_pmf(fits) for fits in study.errors.values()]) for study in ordered]
    return Claim(
        "MERP gains more on sparser data.",
        "its mean gain in RMSE over PMF rises from the densest data set to the sparsest",
        all_hold(None if np.isnan(rise) else bool(rise > 0) for rise in np.diff(gains)),
        "Densest first: "
        + ", ".join(f"{study.name.title()} {gain:+.2%}" for study, gain in zip(ordered, gains, strict=True))
        + ".",
    )


def _more_data(study: Study) -> Verdict:
    curves = [
        [study.strategies[ratio].value(label, metric) for ratio in sorted(RATIOS)]
        for label in (DEEPWALK, BFS, DFS)
        for metric in ERRORS
    ]
    steps = [None if np.isnan(step) else bool(step < 0) for step in np.diff(curves).flat]
    return all_hold(steps), f"the error falls in {steps.count(True)} of {len(steps)} steps."


def _best_rank(study: Study) -> Verdict:
    sweep = Fits(
        [
            replace(result, label=str(rank))
            for rank, fits in study.dimensions.items()
            for result in fits.of(OURS)
        ]
    )
    errors = [sweep.value(rank, "rmse") for rank in sweep.labels]
    return sweep.peaks_at(str(published.BEST_DIMENSION), "rmse"), (
        f"lowest at {sweep.best(sweep.labels, 'rmse')}; "
        f"RMSE runs from {np.min(errors):.4f} to {np.max(errors):.4f}."
    )
