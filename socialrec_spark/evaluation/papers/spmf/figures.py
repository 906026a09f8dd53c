"""Figures 4 to 6, with a panel for each data set."""

from collections.abc import Mapping

import pandas as pd
from matplotlib.figure import Figure

from socialrec_spark.evaluation.papers.spmf import published
from socialrec_spark.evaluation.papers.spmf.experiments import OURS, RIVALS, Study
from socialrec_spark.evaluation.report import COLOURS, GREY, plot


def ndcg_figure(table: pd.DataFrame) -> Figure:
    sets = table[table.metric == "fullNdcg"].groupby("dataset", sort=False)
    with plot(1, len(sets), height=3.8) as (figure, axes):
        for panel, (name, rows) in zip(axes, sets, strict=True):
            colours = [
                COLOURS[5] if method in RIVALS else COLOURS[0] if method.startswith(OURS) else GREY
                for method in rows.method
            ]
            margins = (rows.high.astype(float) - rows.value).fillna(0)
            panel.barh(rows.method, rows.value.fillna(0), xerr=margins, color=colours)
            panel.set(title=name.title(), xlabel="NDCG of the whole list")
            panel.invert_yaxis()
    return figure


def c_figure(table: pd.DataFrame) -> Figure:
    sets = table[table.metric == "mae"].groupby("dataset", sort=False)
    with plot(1, len(sets), height=2.9) as (figure, axes):
        for panel, (name, rows) in zip(axes, sets, strict=True):
            panel.plot(rows.c, rows.value, marker="o", label="Here")
            theirs = published.TABLE_2[name, OURS, "mae"]
            panel.plot(published.BEST_C, theirs, "D", color=COLOURS[1], label="The paper's Table II")
            panel.set(title=name.title(), xlabel="c", ylabel="MAE")
        axes[0].legend()
    return figure


def threshold_figure(studies: Mapping[str, Study]) -> Figure:
    with plot(1, len(studies), height=2.9) as (figure, axes):
        for panel, (name, study) in zip(axes, studies.items(), strict=True):
            for fold in study.learnt(OURS)[:1]:
                groups = pd.DataFrame(fold["groups"])
                panel.plot(groups.ratings, groups.d, marker="o", label="Mean")
                panel.fill_between(
                    groups.ratings, groups.p10, groups.p90, alpha=0.15, label="Middle 80% of users"
                )
                panel.plot(
                    groups.ratings,
                    fold["intercept"] + fold["slope"] * groups.ratings,
                    "--",
                    label="Linear fit",
                )
                panel.legend()
            panel.set(title=name.title(), xlabel="The user's ratings", ylabel="Threshold d", xscale="log")
    return figure
