"""The seven panels of the paper's Figure 2, and the degrees."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from socialrec_spark.evaluation.analysis.result import Analysis
from socialrec_spark.evaluation.report import COLOURS, GREY, plot

FEWEST_SHOWN = 10  # a smaller group's interval would flatten the rest of its curve
_TITLES = {"jaccard": "Same items (Jaccard)", "pearson": "Same opinions (Pearson)"}


def ratings_figure(analysis: Analysis) -> Figure:
    """Panel a, and with a graph b and c."""
    by_friends, values = analysis.tables.get("by_friends"), analysis.tables["distribution"]
    with plot(1, 1 if by_friends is None else 3) as (figure, axes):
        gap = np.diff(values.rating).min() if len(values) > 1 else 1
        bars = axes[0].bar(values.rating, values.share, 0.8 * gap)
        if len(values) <= 8:
            axes[0].bar_label(bars, [f"{share:.0%}" for share in values.share], padding=2)
            axes[0].set_xticks(values.rating)
        axes[0].set(title="(a) Share of ratings", xlabel="Rating", ymargin=0.1)
        axes[0].yaxis.set_major_formatter(PercentFormatter(1))
        if by_friends is not None:
            titles = {
                "meanRating": "(b) Mean rating",
                "lowShare": f"(c) Ratings below {analysis.summary['lowBelow']:g}",
            }
            for panel, (measure, title) in zip(axes[1:], titles.items(), strict=True):
                _curve(panel, by_friends[by_friends.ratings >= FEWEST_SHOWN], "friends", measure, COLOURS[0])
                panel.set(title=title, xlabel="Friends who rated the item")
            axes[2].yaxis.set_major_formatter(PercentFormatter(1))
    return figure


def pairs_figure(analysis: Analysis) -> Figure:
    """Panels d to g."""
    kinds, groups = analysis.tables["similarity"], analysis.tables["by_common_friends"]
    with plot(2, 2, height=2.8) as (figure, axes):
        for column, (measure, title) in enumerate(_TITLES.items()):
            above, below, colour = axes[column], axes[column + 2], COLOURS[column]
            colours = [colour if kind == "linked" else GREY for kind in kinds.kind]
            margins = kinds[f"{measure}Margin"].fillna(0)
            bars = above.bar(kinds.kind, kinds[measure].fillna(0), 0.6, color=colours, yerr=margins)
            above.bar_label(
                bars, ["none" if np.isnan(mean) else f"{mean:.4f}" for mean in kinds[measure]], padding=2
            )
            above.set(title=f"({'de'[column]}) {title}", xlabel="Pairs of users", ymargin=0.15)
            _curve(below, groups[groups[f"{measure}Pairs"] >= FEWEST_SHOWN], "commonFriends", measure, colour)
            below.set(title=f"({'fg'[column]}) {title}", xlabel="Common friends")
            below.set_ylim(bottom=min(0, below.get_ylim()[0]))
    return figure


def degrees_figure(analysis: Analysis) -> Figure:
    curves = analysis.tables["degree_curves"].groupby("count", sort=False)
    with plot(1, len(curves), height=2.7) as (figure, axes):
        for panel, (name, curve) in zip(axes, curves, strict=True):
            panel.loglog(curve.atLeast, curve.share, marker=".")
            panel.set(title=name, xlabel="At least this many")
            panel.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
            panel.yaxis.set_minor_formatter("")
    return figure


def _curve(panel: Axes, groups: pd.DataFrame, names: str, measure: str, colour: str) -> None:
    places, margins = np.arange(len(groups)), groups[f"{measure}Margin"]
    if len(groups):
        panel.errorbar(places, groups[measure], margins, marker="o", color=colour, elinewidth=1)
    else:
        panel.text(0.5, 0.5, "Too few to plot", ha="center", color=GREY, transform=panel.transAxes)
    panel.set_xticks(places, groups[names], fontsize=8, rotation=30)
