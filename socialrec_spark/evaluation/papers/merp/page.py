"""The report, in the paper's order."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from socialrec_spark.evaluation.intervals import ERRORS
from socialrec_spark.evaluation.papers import study as shared
from socialrec_spark.evaluation.papers.merp import published
from socialrec_spark.evaluation.papers.merp.claims import claims
from socialrec_spark.evaluation.papers.merp.experiments import OURS, RATIOS, SWEPT, Study
from socialrec_spark.evaluation.papers.merp.tables import tables
from socialrec_spark.evaluation.report import Cell, Page, plot

_NOT_PRINTED = f"On {SWEPT.title()}. Not comparable by number: the paper plots these and prints no values."
_BY_RATIO = [f"{ratio}% {metric.upper()}" for ratio in RATIOS for metric in ERRORS]


def findings(studies: Mapping[str, Study], plan: shared.Plan) -> shared.Findings:
    judged, numbers = claims(studies), tables(studies)
    names = ", ".join(name.title() for name in studies)
    measured = f"{names}; {plan.repeats} random split(s) at each ratio, where the paper has 10"
    page = Page("MERP, reproduced", shared.extent(plan, measured))
    shared.show_verdicts(page, judged)
    for name, study in studies.items():
        shared.show_failures(
            page, name, [*study.errors.values(), *study.strategies.values(), *study.dimensions.values()]
        )

    page.heading("The data")
    page.table(
        ["Data", "Users with ratings", "paper", "Items", "paper", "Ratings", "paper", "The same set"],
        [
            [name.title(), *rows[["value", "published"]].values.flat, name in published.COMPARABLE]
            for name, rows in numbers["data"].groupby("dataset", sort=False)
        ],
    )

    page.heading("Table 1: errors")
    for name, rows in numbers["table1_errors"].groupby("dataset", sort=False):
        _show_errors(page, name, rows)
    page.note(
        "The header has the share of ratings for training. The row labels of the printed table have slipped, "
        f"so its rows are taken in order, which leaves Douban's 20% missing. {shared.OUR_BASELINES}"
    )

    page.heading("Figure 2: embeddings")
    page.note(f"{_NOT_PRINTED} LINE and spectral are our additions.")
    by_strategy = numbers["figure2_embeddings"]
    page.figure(
        _curves(by_strategy, "ratio", "Ratings for training, %"), "MERP with each way to embed the graph."
    )
    page.table(
        ["Embedding", *_BY_RATIO],
        [[label, *rows.value] for label, rows in by_strategy.groupby("method", sort=False)],
    )

    page.heading("Figure 3: dimensions")
    page.note(
        f"{_NOT_PRINTED} One split of {RATIOS[0]}%. The sweep shows test errors, and chooses no setting."
    )
    by_rank = numbers["figure3_dimensions"]
    page.figure(_curves(by_rank, "rank", "Latent dimensions"), "Errors by the length of the factors.")
    page.table(
        ["Rank", *(f"{label} {metric.upper()}" for label in by_rank.method.unique() for metric in ERRORS)],
        [[str(rank), *rows.value] for rank, rows in by_rank.groupby("rank")],
    )

    page.heading("Settings")
    shared.show_settings(page, "merp")
    page.note(
        "The paper's penalties were chosen for SGD. Our exact solves need larger ones, "
        "so the rows with the paper's settings do not show how the authors' program does."
    )
    return shared.Findings(page, judged, numbers)


def _show_errors(page: Page, name: str, table: pd.DataFrame) -> None:
    methods = list(table.method.unique())
    ours, theirs = (
        np.array([table[table.method == method][column] for method in methods], float)
        for column in ("value", "published")
    )

    def beside(value: float, form: str) -> str:
        return "" if np.isnan(value) else format(value, form)

    rows = [
        [
            method,
            *(
                Cell(value, "strong" if value == best else "", beside(printed, ".4f"))
                for value, printed, best in zip(ours[at], theirs[at], np.nanmin(ours, axis=0), strict=True)
            ),
        ]
        for at, method in enumerate(methods)
    ]
    gains = (1 - errors[methods.index(OURS)] / errors[methods.index("PMF")] for errors in (ours, theirs))
    gain_cells = [
        Cell(beside(own, "+.2%"), note=beside(printed, "+.2%")) for own, printed in zip(*gains, strict=True)
    ]
    caveat = (
        "" if name in published.COMPARABLE else " Not comparable: the paper has another cut of this data."
    )
    page.table(
        ["Method", *_BY_RATIO],
        [*rows, ["MERP's gain over PMF", *gain_cells]],
        f"{name.title()}: ours, then the paper's.{caveat}",
    )


def _curves(table: pd.DataFrame, setting: str, title: str) -> Figure:
    with plot(1, len(ERRORS)) as (figure, axes):
        for panel, metric in zip(axes, ERRORS, strict=True):
            for label, rows in table[table.metric == metric].groupby("method", sort=False):
                panel.plot(rows[setting], rows.value, marker="o", label=label)
            panel.set(title=metric.upper(), xlabel=title, xticks=table[setting].unique())
        axes[0].legend()
    return figure
