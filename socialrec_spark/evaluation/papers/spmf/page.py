"""The report, in the paper's order."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from socialrec_spark.evaluation.analysis.page import percent, show_panels
from socialrec_spark.evaluation.intervals import ERRORS
from socialrec_spark.evaluation.papers import study as shared
from socialrec_spark.evaluation.papers.spmf import figures
from socialrec_spark.evaluation.papers.spmf.claims import claims
from socialrec_spark.evaluation.papers.spmf.experiments import FOLDS, OURS, RIVALS, Study
from socialrec_spark.evaluation.papers.spmf.tables import tables
from socialrec_spark.evaluation.report import Cell, Page

_FEATURES = {"ratingDensity": "Density of ratings", "edgeDensity": "Density of edges"}
_NOT_PRINTED = "Not comparable by number: the paper plots these and prints no values."


def findings(studies: Mapping[str, Study], plan: shared.Plan) -> shared.Findings:
    judged, numbers = claims(studies), tables(studies)
    names = " and ".join(name.title() for name in studies)
    page = Page("SPMF-MNAR, reproduced", shared.extent(plan, f"{names}, {plan.repeats} of {FOLDS} folds"))
    shared.show_verdicts(page, judged)
    for name, study in studies.items():
        shared.show_failures(page, name, [study.errors, study.sweep])

    page.heading("Table I: the data")
    _show_data(page, numbers["table1_data"])
    page.heading("Figure 2: consumption and friends")
    page.note(f"{_NOT_PRINTED} Its text has over 70% of ratings above 3, and 15% below.")
    for name, study in studies.items():
        show_panels(page, study.analysis, name.title())

    page.heading("Table II: errors")
    for name, rows in numbers["table2_errors"].groupby("dataset", sort=False):
        _show_errors(page, name, rows)
    page.note(
        "Gain is how much higher a method's error is than SPMF-MNAR's. Every test rating counts. "
        f"{shared.OUR_BASELINES} GPMF is built from a description, so it is not comparable."
    )

    page.heading("Figure 4: ranking")
    page.note(f"{_NOT_PRINTED} Ranking is measured on the first fold only.")
    ndcg = numbers["figure4_ndcg"]
    page.figure(figures.ndcg_figure(ndcg), "With 95% intervals. Grey methods are not in the paper.")
    _show_by_dataset(page, ndcg, "method", {"fullNdcg": "NDCG", "ndcg": "NDCG@10"})

    page.heading("Figure 5: c")
    page.note(f"{_NOT_PRINTED} The sweep shows test errors, and chooses no setting.")
    page.figure(figures.c_figure(numbers["figure5_c"]), "MAE as liking drives consumption more strongly.")
    _show_by_dataset(page, numbers["figure5_c"].astype({"c": str}), "c", {"mae": "MAE", "rmse": "RMSE"})

    page.heading("Table III: η")
    _show_eta(page, numbers["table3_eta"])
    page.heading("Figure 6: d and activity")
    page.note(_NOT_PRINTED)
    page.figure(figures.threshold_figure(studies), "The first fold. The log axis bends the straight line.")
    page.heading("Settings")
    shared.show_settings(page, "spmf")
    return shared.Findings(page, judged, numbers)


def _show_data(page: Page, table: pd.DataFrame) -> None:
    def written(feature: str, value: float) -> str:
        return percent(value) if feature in _FEATURES else f"{value:,.0f}"

    page.table(
        ["", *(f"{name.title()}, {whose}" for name in table.dataset.unique() for whose in ("here", "paper"))],
        [
            [
                _FEATURES.get(feature, feature.title()),
                *(written(feature, value) for value in rows[["value", "published"]].values.flat),
            ]
            for feature, rows in table.groupby("feature", sort=False)
        ],
    )
    page.note("Ours are counted after repeats and self-loops are dropped.")


def _show_errors(page: Page, name: str, table: pd.DataFrame) -> None:
    ours, theirs = (
        table.pivot(index="method", columns="metric", values=column).astype(float)
        for column in ("value", "published")
    )

    def cells(method: str, metric: str) -> list[Cell]:
        value, printed = ours[metric][method], theirs[metric][method]
        return [
            Cell(value, "strong" if value == ours[metric].min() else ""),
            Cell(printed, "muted"),
            Cell(gain(ours[metric], method)),
            Cell(gain(theirs[metric], method), "muted"),
        ]

    def gain(errors: pd.Series, method: str) -> str | None:
        share = errors[method] / errors[OURS] - 1
        return f"{share:+.2%}" if method in RIVALS and np.isfinite(share) else None

    page.table(
        ["Method", *(title for metric in ERRORS for title in (metric.upper(), "paper", "Gain", "paper"))],
        [
            [method, *(cell for metric in ERRORS for cell in cells(method, metric))]
            for method in table.method.unique()
        ],
        name.title(),
    )


def _show_by_dataset(page: Page, table: pd.DataFrame, by: str, metrics: Mapping[str, str]) -> None:
    page.table(
        [
            by if by == "c" else by.title(),
            *(f"{name.title()} {title}" for name in table.dataset.unique() for title in metrics.values()),
        ],
        [[key, *rows.value] for key, rows in table.groupby(by, sort=False)],
    )


def _show_eta(page: Page, table: pd.DataFrame) -> None:
    def cells(rows: pd.DataFrame) -> list[str | float]:
        return [cell for row in rows.itertuples() for cell in (f"Beta({row.a:,.1f}, {row.b:,.1f})", row.mean)]

    page.table(
        ["Data", "Source", "q(η0)", "E[η0]", "q(η1)", "E[η1]"],
        [
            [name.title(), source, *cells(rows)]
            for (name, source), rows in table.groupby(["dataset", "source"], sort=False)
        ],
        digits=5,
    )
    page.note(
        "Half of the sampled pairs are consumed, and with a flat prior η0 learns that. Our default prior, "
        "Beta(1, number of ratings), says that consumption is rare: our small η0 is assumed, not found."
    )
